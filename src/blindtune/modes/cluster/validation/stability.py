"""How well groups come back when their settings are fitted again, on other rows and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.metrics.groups import adjusted_rand, count_groups, majority, overlaps


@dataclass(frozen=True)
class Stability:
    confidence: np.ndarray
    """For each row, the mean overlap of its group with the group that a refit gives it."""
    recurrence: np.ndarray
    """For each group, its mean overlap with the closest group of a refit (Hennig 2007)."""
    transfer: float
    """The refits' mean adjusted Rand index with the groups."""
    counts: list[int]
    """The number of groups in each refit."""


def stability(labels: np.ndarray, fitted: np.ndarray, refits: Sequence[np.ndarray]) -> Stability:
    """The refits had no say in the `labels`. Overlap is Jaccard's, so it falls when a group is shattered or swallowed.

    Where the `labels` join groups of the `fitted` trial, as hints, merges and coarser levels do, so do the refits.
    """
    joins = np.flatnonzero(np.bincount(majority(fitted, labels)[np.unique(fitted)] + 1)[1:] > 1)
    rows, groups, agreements, counts = [], [], [], []
    for refit in refits:
        homes = majority(refit, labels)[refit]
        refit = np.where(np.isin(homes, joins), refit.max() + 1 + homes, refit)
        shared = np.pad(overlaps(labels, refit), (0, 1))  # noise overlaps with nothing
        rows.append(shared[labels, refit])
        groups.append(shared[:-1].max(axis=1))
        agreements.append(adjusted_rand(labels, refit))
        counts.append(count_groups(refit))
    return Stability(
        np.mean(rows, axis=0).astype(np.float32), np.mean(groups, axis=0), float(np.mean(agreements)), counts
    )
