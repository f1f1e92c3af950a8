"""Groups of texts, described by their words, in any language and script."""

from collections.abc import Sequence

import numpy as np

from blindtune.features.describing.contrasts import Contrast
from blindtune.features.describing.sampling import Sample
from blindtune.features.describing.values import Marker
from blindtune.features.describing.variables import Variables
from blindtune.features.words import are_stop_words, words_in

FEWEST_TEXTS = 3
"""Of the group, that have a marker. A rarer word could be a person's name, and markers go into the report."""


class WordVariables(Variables):
    family = "words"
    least_effect = 0.03

    def __init__(self, texts: Sequence[str], sample: Sample) -> None:
        from scipy.sparse import csr_array
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(analyzer=words_in, binary=True, dtype=np.float64)
        presence = csr_array(counter.fit_transform(texts))
        repeated = np.flatnonzero(presence.sum(axis=0) >= FEWEST_TEXTS)
        words, presence = counter.get_feature_names_out()[repeated], presence[:, repeated]
        kept = np.array([_is_word(word) for word in words], bool) & ~are_stop_words(words, presence, sample.groups)
        self.names, self.values = words[kept].tolist(), presence[:, kept]

    def effects(self, contrast: Contrast) -> np.ndarray:
        return contrast.shift.clip(0) * (np.round(contrast.share * contrast.inside.sum()) >= FEWEST_TEXTS)

    def marker(self, variable: int, effect: float, contrast: Contrast, others: str) -> Marker:
        text = f"in {contrast.share[variable]:.0%} of texts ({others} {contrast.other_share[variable]:.0%})"
        return Marker(feature=self.names[variable], effect=effect, text=text, variable=self.names[variable])

    def word(self, variable: int, contrast: Contrast) -> str | None:
        """Not a word that the other texts use nearly as often, such as "patient" in a hospital's."""
        return self.names[variable] if contrast.shift[variable] > contrast.share[variable] / 2 else None


def _is_word(piece: str) -> bool:
    """Not a number, a sign or a lone letter. A lone Chinese character, which has no case, is a word."""
    return any(map(str.isalpha, piece)) and (len(piece) > 1 or not piece.islower())
