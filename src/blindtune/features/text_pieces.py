"""Texts as the leading components of a TF-IDF of pieces of their words. It needs no model, and suits any language."""

import hashlib
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from blindtune.features.words import are_stop_words, words_in
from blindtune.model import Value

COMPONENTS = 100
MOST_PIECES = 30_000
FITTED_TEXTS, FITTED_CHARACTERS = 20_000, 10_000_000
BLOCK_TEXTS = 1_000
PHRASE_TEXTS = 5
"""Rarer words are often in the same texts by chance."""
NUDGE = 0.01
"""The length of the direction that each text adds of its own. Its shared pieces give 10 to 100 times as much."""


def pieces_of(word: str) -> list[str]:
    """Runs of four and five characters, with the word's ends marked, which inflections and compounds share.

    A Chinese, Japanese or Korean character is a whole syllable, so there the runs are of two and three.
    """
    marked, sizes = f" {word} ", (2, 3) if unicodedata.east_asian_width(word[0]) == "W" else (4, 5)
    return [marked[start : start + size] for size in sizes for start in range(len(marked) - size + 1)] or [marked]


class Pieces(Value):
    """Latent semantic analysis (Deerwester and colleagues 1990) of character n-grams (McNamee and Mayfield 2004)."""

    word_weights: dict[str, float]
    """Of the words that count less than others."""
    pieces: list[str]
    idf: np.ndarray
    loadings: np.ndarray

    @classmethod
    def fit(cls, texts: list[str]) -> "Pieces":
        """The pieces are the commonest of those that two texts share."""
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        texts = texts[:: 1 + max(len(texts) // FITTED_TEXTS, sum(map(len, texts)) // FITTED_CHARACTERS)]
        words, counts = _count(list(map(words_in, texts)))
        word_weights = _word_weights(words, counts.sign()) if words else {}
        pieces, weights = _weigh_pieces(words, counts, word_weights)
        spread = weights.sign().sum(axis=0)
        kept = np.argsort(-spread, kind="stable")[: min(MOST_PIECES, np.sum(spread > 1))]
        idf, loadings = np.ones(len(kept)), np.zeros((len(kept), COMPONENTS), np.float32)
        if len(kept):
            weighting = TfidfTransformer().fit(weights[:, kept])
            axes = randomized_svd(weighting.transform(weights[:, kept]), COMPONENTS, n_iter=7, random_state=0)[2]
            idf, loadings[:, : len(axes)] = weighting.idf_, axes.T
        return cls(word_weights=word_weights, pieces=[pieces[place] for place in kept], idf=idf, loadings=loadings)

    def vectors(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Of length 1, and whether each text has any of the pieces.

        Each text adds a little of a direction of its own. So distinct texts never get the same vector, and one that
        shares nothing with the others lies far from them all.
        """
        from sklearn.preprocessing import normalize

        vectors, has_pieces = np.empty((len(texts), COMPONENTS), np.float32), np.empty(len(texts), bool)
        for start in range(0, len(texts), BLOCK_TEXTS):
            block = slice(start, start + BLOCK_TEXTS)
            words, counts = _count(list(map(words_in, texts[block])))
            weights = _weigh_pieces(words, counts, self.word_weights, self.pieces)[1] * self.idf
            lengths = np.sqrt((weights**2).sum(axis=1))
            shared = (weights @ self.loadings) / np.maximum(lengths, 1e-30)[:, None]
            vectors[block], has_pieces[block] = normalize(shared + NUDGE * _directions(texts[block])), lengths > 0
        return vectors, has_pieces


def _word_weights(words: list[str], presence: Any) -> dict[str, float]:
    """Stop words count nothing. Words that are in the very same texts, as a greeting's are, together count as one."""
    weights = np.where(are_stop_words(words, presence, np.zeros(presence.shape[0], int)), 0.0, 1.0)
    common = np.flatnonzero(weights * presence.sum(axis=0) >= PHRASE_TEXTS)
    signatures = presence[:, common].T @ np.random.default_rng(0).integers(2**32, size=presence.shape[0])
    _, phrases, lengths = np.unique(signatures, return_inverse=True, return_counts=True)
    weights[common] = lengths[phrases] ** -0.5
    return {word: weight for word, weight in zip(words, weights.tolist(), strict=True) if weight < 1}


def _weigh_pieces(
    words: list[str], counts: Any, word_weights: dict[str, float], pieces: list[str] | None = None
) -> tuple[list[str], Any]:
    """From the counts of words to texts by pieces. Repeats count less, and so does each piece of a long word."""
    weights = np.array([word_weights.get(word, 1.0) for word in words])
    parts = [pieces_of(word) if weight else [] for word, weight in zip(words, weights, strict=True)]
    pieces, in_words = _count(parts, pieces)
    damping = weights * np.array([max(len(part), 1) for part in parts], float) ** -0.25
    return pieces, ((counts.log1p() * damping) @ in_words).log1p()


def _count(lists: Sequence[Sequence[str]], names: list[str] | None = None) -> tuple[list[str], Any]:
    """How often each list holds each name. Unlike CountVectorizer, it takes lists that are all empty."""
    from scipy import sparse

    names = sorted({name for found in lists for name in found}) if names is None else names
    places = {name: place for place, name in enumerate(names)}
    pairs = [(row, places[name]) for row, found in enumerate(lists) for name in found if name in places]
    rows, columns = np.array(pairs, np.int32).reshape(-1, 2).T
    return names, sparse.csr_array((np.ones(len(pairs)), (rows, columns)), (len(lists), len(names)))


def _directions(texts: list[str]) -> np.ndarray:
    """As if drawn at random, but always the same for a text."""
    hashes = b"".join(hashlib.shake_128(text.encode()).digest(COMPONENTS) for text in texts)
    drawn = np.frombuffer(hashes, np.uint8).reshape(-1, COMPONENTS) - 127.5
    return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)
