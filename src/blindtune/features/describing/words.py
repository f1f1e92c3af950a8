"""Groups of texts, described by their words, in any language and script."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from blindtune.features.describing.contrasts import Contrast, sums_by
from blindtune.features.describing.sampling import Sample
from blindtune.features.describing.values import Marker
from blindtune.features.describing.variables import Variables

FEWEST_TEXTS = 3
"""Of the group, that have a marker. A rarer word could be a person's name, and markers go into the report."""
FEWEST_STOP_WORDS = 2
"""In a text, to tell its language. One alone may be another language's word, as "war" and "die" are."""
LANGUAGE_SHARE = 0.1
"""A language's stop words are left out if this share of some group's texts is written in it."""


def words_of(text: str) -> set[str]:
    """In lower case. ICU finds their ends by Unicode's rules, and by dictionary in scripts that have no spaces."""
    from icu4py.breakers import WordBreaker

    return set(WordBreaker(unicodedata.normalize("NFC", text).lower().replace("\u2019", "'"), ""))


class WordVariables(Variables):
    family = "words"
    least_effect = 0.03

    def __init__(self, texts: Sequence[str], sample: Sample) -> None:
        from scipy.sparse import csr_array
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(analyzer=words_of, dtype=np.float64)
        presence = csr_array(counter.fit_transform(texts))
        repeated = np.flatnonzero(presence.sum(axis=0) >= FEWEST_TEXTS)
        words, presence = counter.get_feature_names_out()[repeated], presence[:, repeated]
        kept = np.array([_is_word(word) for word in words], bool) & ~_are_stop_words(words, presence, sample.groups)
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


def _are_stop_words(words: Sequence[str], presence: Any, groups: np.ndarray) -> np.ndarray:
    """Of English, and of each language that the texts are written in: the one whose list has most of a text's words."""
    import stopwordsiso

    keys, languages = [unicodedata.normalize("NFKC", word) for word in words], sorted(stopwordsiso.langs())
    listed = np.array([[key in stops for key in keys] for stops in map(_stop_words, languages)], bool)
    hits = presence @ listed.T.astype(float)
    # A tie goes to the language that fits all texts best.
    language = (hits + hits.sum(axis=0) / (hits.sum() + 1)).argmax(axis=1)
    written_in = np.eye(len(languages))[language] * (hits.max(axis=1, keepdims=True) >= FEWEST_STOP_WORDS)
    shares = sums_by(groups + 1, 1 / np.bincount(groups + 1)[groups + 1], written_in)
    used = (shares.max(axis=0) >= LANGUAGE_SHARE) & (np.array(languages) != "en")
    return listed[used].any(axis=0) | np.isin(keys, list(_english_stop_words()))


@cache
def _stop_words(language: str) -> frozenset[str]:
    import stopwordsiso

    return frozenset(unicodedata.normalize("NFKC", word) for word in stopwordsiso.stopwords(language))


def _english_stop_words() -> set[str]:
    """Stopwords ISO's list has topics such as "order" and "computer". scikit-learn's has few, but no "doesn't"."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    contractions = {word for word in _stop_words("en") if "'" in word}
    verbs = {word.removesuffix("n't") for word in contractions}
    return (ENGLISH_STOP_WORDS - {"bill", "fire", "interest", "system"}) | contractions | verbs
