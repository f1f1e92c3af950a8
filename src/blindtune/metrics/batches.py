"""How well batches mix. Batches and groups come as a code for each row, and a group of -1 is noise."""

import numpy as np

from blindtune.metrics.groups import contingency
from blindtune.models.neighbors import nearest_others

NEIGHBORS = 15
SHUFFLES = 5


def mixing(groups: np.ndarray, batches: np.ndarray) -> float:
    """The share of the uncertainty about a row's batch that remains once its group is known.

    It is 1 less the mutual information as a share of the batches' entropy, adjusted for chance (Vinh, Epps and Bailey
    2010): 1 where the groups say nothing of the batches, and 0 where each group lies in one batch.
    """
    from scipy.stats import entropy
    from sklearn.metrics import mutual_info_score

    rng = np.random.default_rng(0)
    by_chance = np.mean([mutual_info_score(groups, rng.permutation(batches)) for _ in range(SHUFFLES)])
    most = entropy(np.bincount(batches)) - by_chance
    return float(np.clip(1 - (mutual_info_score(groups, batches) - by_chance) / most, 0, 1)) if most > 1e-9 else 1.0


def mixing_by_group(groups: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """For each group, the entropy of its batches with each weighted to equal size, as a share of the highest.

    It is 1 where the group holds the batches in the table's proportions, and 0 where it lies in one batch.
    """
    from scipy.special import entr

    counts = contingency(groups, np.unique(batches, return_inverse=True)[1])[:, 1:]
    weighted = counts[1:] / counts.sum(axis=0)
    shares = weighted / np.maximum(weighted.sum(axis=1, keepdims=True), 1e-300)
    return entr(shares).sum(axis=1) / np.log(counts.shape[1]) if counts.shape[1] > 1 else np.ones(len(shares))


def neighbor_mixing(points: np.ndarray, batches: np.ndarray) -> float:
    """How often a row's nearest neighbours come from another batch, as a share of what chance gives; at most 1."""
    sizes, neighbors = np.bincount(batches), nearest_others(points, min(NEIGHBORS, len(points) // 4))[0]
    by_chance = 1 - (sizes * (sizes - 1)).sum() / (len(batches) * (len(batches) - 1))
    return min(float(np.mean(batches[neighbors] != batches[:, None]) / by_chance), 1.0) if by_chance else 1.0


def neighbors_kept(before: np.ndarray, after: np.ndarray, batches: np.ndarray) -> float:
    """Of a row's nearest neighbours within its own batch, the share that it still has after a correction."""
    shares = []
    for batch in np.flatnonzero(np.bincount(batches) > 2):
        rows = np.flatnonzero(batches == batch)
        old, new = (nearest_others(points[rows], min(NEIGHBORS, len(rows) // 3))[0] for points in (before, after))
        shares.append((old[:, :, None] == new[:, None]).any(axis=2).mean(axis=1))
    return float(np.concatenate(shares).mean()) if shares else 1.0
