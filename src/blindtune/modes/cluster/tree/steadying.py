"""The winner's groups, steadied by plain refits; and how well each group and row comes back in them."""

from collections.abc import Sequence

import numpy as np

from blindtune.constants import STABILITY_WEIGHT
from blindtune.metrics.groups import adjusted_rands, by_size, contingency, vote


def in_terms_of(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each group of `other` stands for the group of `labels` that most of its rows are in."""
    return np.append(-1, contingency(labels, other)[:, 1:].argmax(axis=0) - 1)[other + 1].astype(np.int32)


def steadied(fits: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """The groups of the most typical good fit, with each row where most fits put it."""
    typical = fits[np.argmax(merits * adjusted_rands(fits, fits).mean(axis=1).clip(0) ** STABILITY_WEIGHT)]
    ballots = np.column_stack([typical, *(in_terms_of(typical, fit) for fit in fits)])
    voted = vote(ballots)
    # Where the fits disagree on a whole group, the few rows that it keeps would be no group. It then stays as it was.
    withered = 2 * np.bincount(voted + 1, minlength=typical.max() + 2) < np.bincount(typical + 1)
    return by_size(np.where(withered[typical + 1] & (typical >= 0), typical, voted))


def recurrence(labels: np.ndarray, refits: Sequence[np.ndarray]) -> np.ndarray:
    """For each group, its mean overlap (Jaccard) with the closest group of a refit."""
    overlaps = []
    for other in refits:
        shared = contingency(labels, other)
        union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        overlaps.append((shared / np.maximum(union, 1))[1:, 1:].max(axis=1, initial=0))
    return np.mean(overlaps, axis=0)


def confidence(labels: np.ndarray, refits: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the share of refits that put it with its group."""
    kept = [(in_terms_of(labels, other) == labels) & (labels >= 0) for other in refits]
    return np.array(kept, np.float32).mean(axis=0)
