"""Whether texts are more than shuffled words.

Texts that share one strong word lie close together, so even words drawn at random have peaks with real valleys between
them. Texts that have topics differ from those in that their words form communities.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
from scipy import sparse

from blindtune.features.words import words_in

SHUFFLES = 199
"""Texts must beat them all, which one table of shuffled words in 200 does."""
SHUFFLED_WORDS, WORDS_OF_A_TEXT, COMMONEST_WORDS = 20_000, 30, 300
"""They bound the cost."""
FEWEST_TEXTS = 5
"""A word that fewer texts have cannot make a group."""
LONGEST_TERM = 3


def are_like_shuffled(texts: list[str], seed: int) -> bool:
    """Whether the groups may come from single words, because words go together no more than in some shuffle.

    This is a permutation test. Each shuffle deals the texts' first words out anew, then their second words, and so
    on, so that a fixed pattern such as a colour and then a noun is kept, and only which word meets which is lost.
    """
    rng = np.random.default_rng(seed)
    sample = _join_terms(_sampled_words(texts, rng))
    spread = Counter(word for words in sample for word in dict.fromkeys(words))
    if max(spread.values(), default=0) < FEWEST_TEXTS:
        return False
    numbers = {word: number for number, (word, count) in enumerate(spread.most_common(COMMONEST_WORDS)) if count > 1}
    found = [
        (place, row, numbers.get(word, -1)) for row, words in enumerate(sample) for place, word in enumerate(words)
    ]
    places, rows, words = np.array(sorted(found)).T
    observed = _community_strength(rows, words)
    shuffles = (words[np.argsort(places + rng.random(len(places)))] for _ in range(SHUFFLES))
    return any(_community_strength(rows, shuffled) >= observed * (1 - 1e-9) for shuffled in shuffles)


def _sampled_words(texts: list[str], rng: np.random.Generator) -> list[tuple[str, ...]]:
    """The first words of random texts. Those that differ only in letter case or punctuation count once."""
    sample, total = dict[tuple[str, ...], None](), 0
    for row in rng.permutation(len(texts)):
        words = tuple(words_in(texts[row][: 30 * WORDS_OF_A_TEXT])[:WORDS_OF_A_TEXT])
        sample[words] = None
        if (total := total + len(words)) >= SHUFFLED_WORDS:
            break
    return list(sample)


def _join_terms(texts: list[tuple[str, ...]]) -> list[list[str]]:
    """A few words that always stand together, such as "New York" or the parts of a Chinese compound, are one."""
    singles = Counter(word for words in texts for word in words)
    pairs = Counter(pair for words in texts for pair in pairwise(words))
    bound = {pair for pair, count in pairs.items() if 1 < count >= min(singles[word] for word in pair)}
    joined = []
    for words in texts:
        ends = [0, *(end for end, pair in enumerate(pairwise(words), 1) if pair not in bound), len(words)]
        runs = (words[start:end] for start, end in pairwise(ends) if end > start)
        joined.append([term for run in runs for term in ([" ".join(run)] if len(run) <= LONGEST_TERM else run)])
    return joined


def _community_strength(rows: np.ndarray, words: np.ndarray) -> float:
    """How often four steps from word to word, each within one text, lead back to the first. Common words count less.

    It is the sum of the fourth powers of the eigenvalues of the words' normalised graph, in which each community has
    one large eigenvalue. Two steps would not do: distinct texts of two words never share both. -1 is a rare word.
    """
    rows, words = rows[words >= 0], words[words >= 0]
    has = sparse.csr_array((np.ones(len(words)), (rows, words))).sign()
    links = (has.T @ has).toarray()
    np.fill_diagonal(links, 0)
    weights = np.maximum(links.sum(axis=0), 1) ** -0.5
    links *= np.outer(weights, weights)
    return float(np.sum((links @ links) ** 2))
