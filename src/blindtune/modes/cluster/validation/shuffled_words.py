"""Whether texts are more than shuffled words.

Texts that share one strong word lie close together, so even shuffled words have peaks with real gaps between them.
"""

import string

import numpy as np
from scipy import sparse

SHUFFLES = 199
"""Texts must beat them all, which one table of shuffled words in 200 does."""
SHUFFLED_TEXTS, SHUFFLED_WORDS = 500, 20
"""The texts that are shuffled, and the first words of each. They bound the cost; thirty real sentences are enough."""
PHRASE_WORDS = 3
"""Shorter texts are not shuffled, since distinct texts of two words never share both."""


def are_like_shuffled(texts: list[str], seed: int) -> bool:
    """Whether pairs of words recur as much in some shuffle. False where the shuffles cannot tell."""
    rng = np.random.default_rng(seed)
    words = [texts[row].lower().split()[:SHUFFLED_WORDS] for row in rng.permutation(len(texts))[:SHUFFLED_TEXTS]]
    if np.median(list(map(len, words))) < PHRASE_WORDS:
        return False
    rows = np.repeat(np.arange(len(words)), list(map(len, words)))
    codes = np.unique([word.strip(string.punctuation) for text in words for word in text], return_inverse=True)[1]
    shuffled = [_recurring_pairs(rows, rng.permutation(codes)) for _ in range(SHUFFLES)]
    return bool(np.median(shuffled) > 0 and max(shuffled) >= _recurring_pairs(rows, codes))


def _recurring_pairs(rows: np.ndarray, words: np.ndarray) -> float:
    """How often two texts share two words. Common words count less."""
    has = sparse.csr_array((np.ones(len(words)), (rows, words))).sign()
    both, texts = (has.T @ has).tocoo(), has.sum(axis=0)
    weights = (both.row < both.col) / np.sqrt(texts[both.row] * texts[both.col])
    return float(np.sum(weights * both.data * (both.data - 1)))
