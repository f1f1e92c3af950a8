"""How faithful a map is, how stable over seeds, and how clearly grouped.

Each measure is a mean over rows. Given `judged`, it is the mean over those rows only, with their
neighbours and ranks still taken among all rows.
"""

import itertools
from collections.abc import Sequence

import numpy as np

BLOCK_CELLS = 4_000_000
K_MEANS_RANGE = range(2, 9)


def nearest(rows: np.ndarray, judged: np.ndarray, count: int, metric: str = "euclidean") -> np.ndarray:
    """The nearest other rows to each judged row."""
    from blindtune.metrics.neighbours import neighbours_among

    found, _ = neighbours_among(rows[judged], rows, count + 1, metric)
    others = np.argsort(found == judged[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, others, axis=1)


def rank_fidelity(space: np.ndarray, judged: np.ndarray, claimed: np.ndarray, metric: str = "euclidean") -> float:
    """One less the penalty for claimed neighbours that are not neighbours in `space`.

    With the map's neighbours and the table as the space this is trustworthiness; the other way round it is
    continuity.
    """
    from sklearn.metrics import pairwise_distances

    rows, count = len(space), claimed.shape[1]
    space = space.astype(np.float64)
    penalty, step = 0, max(1, min(BLOCK_CELLS // rows, rows // 4))
    for start in range(0, len(judged), step):
        block = judged[start : start + step]
        distances = pairwise_distances(space[block], space, metric=metric)
        distances[np.arange(len(block)), block] = np.inf
        reach = np.take_along_axis(distances, claimed[start : start + step], axis=1)
        for row, limits in zip(distances, reach, strict=True):
            ranks = np.searchsorted(np.sort(row[row <= limits.max()]), limits) + 1
            penalty += int(np.maximum(ranks - count, 0).sum())
    return 1 - 2 * penalty / (len(judged) * count * (2 * rows - 3 * count - 1))


def shared_neighbours(neighbours: Sequence[np.ndarray]) -> float:
    """The mean share of each row's neighbours that two maps have in common, over all pairs of maps."""
    shares = []
    for first, second in itertools.combinations(neighbours, 2):
        pooled = np.sort(np.hstack([first, second]), axis=1)
        shares.append((pooled[:, 1:] == pooled[:, :-1]).sum() / first.size)
    return float(np.mean(shares))


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    from sklearn import config_context
    from sklearn.metrics import silhouette_score

    if not 2 <= len(np.unique(labels)) < len(points):
        return 0.0
    with config_context(working_memory=8):
        return float(silhouette_score(points, labels))


def best_k_means(points: np.ndarray, seed: int) -> tuple[float, int]:
    """The strongest silhouette of k-means with 2 to 8 groups, and its k."""
    from sklearn.cluster import KMeans

    scores = {
        k: silhouette(points, KMeans(k, n_init=3, random_state=seed).fit_predict(points))
        for k in K_MEANS_RANGE
        if k < len(points)
    }
    best = max(scores, key=lambda k: scores[k])
    return scores[best], best
