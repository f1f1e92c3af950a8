"""The words of a text, in any language and script."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

FEWEST_STOP_WORDS = 2
"""In a text, to tell its language. One alone may be another language's word, as "war" and "die" are."""
LANGUAGE_SHARE = 0.1
"""A language's stop words are left out if this share of some group's texts is written in it."""


def words_in(text: str) -> list[str]:
    """Its words, numbers and symbols such as emoji, in order and in lower case, without spaces and punctuation.

    ICU finds their ends by Unicode's rules, and by dictionary in scripts that have no spaces.
    """
    from icu4py.breakers import WordBreaker

    parts = WordBreaker(unicodedata.normalize("NFC", text).lower().replace("\u2019", "'"), "")
    return [part for part in parts if part[-1].isalnum() or unicodedata.category(part[0])[0] not in "PZC"]


def are_stop_words(words: Sequence[str], presence: Any, groups: np.ndarray) -> np.ndarray:
    """Of English, and of each language that the texts are written in: the one whose list has most of a text's words."""
    import stopwordsiso

    keys, languages = [unicodedata.normalize("NFKC", word) for word in words], sorted(stopwordsiso.langs())
    listed = np.array([[key in stops for key in keys] for stops in map(_stop_words, languages)], bool)
    hits = presence @ listed.T.astype(float)
    # A tie goes to the language that fits all texts best.
    language = (hits + hits.sum(axis=0) / (hits.sum() + 1)).argmax(axis=1)
    written_in = np.eye(len(languages))[language] * (hits.max(axis=1, keepdims=True) >= FEWEST_STOP_WORDS)
    shares = np.array([written_in[groups == group].mean(axis=0) for group in np.unique(groups)])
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
