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
    from blindtune.models.neighbors import neighbors_among

    found, _ = neighbors_among(rows[judged], rows, count + 1, metric)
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


def silhouettes(points: np.ndarray, labelings: Sequence[np.ndarray]) -> list[float]:
    """The mean silhouette of each labeling. All share one pass over the distances, which are most of the cost."""
    from scipy.spatial.distance import cdist

    members = [labels[:, None] == np.unique(labels) for labels in labelings]
    columns, step = np.hstack(members).astype(np.float64), max(1, min(BLOCK_CELLS // len(points), len(points) // 4))
    sums = np.vstack([cdist(points[start : start + step], points) @ columns for start in range(0, len(points), step)])
    ends = np.cumsum([own.shape[1] for own in members])[:-1]
    return list(map(_silhouette, np.hsplit(sums, ends), members))


def _silhouette(sums: np.ndarray, members: np.ndarray) -> float:
    """`sums` holds each row's summed distance to each group. A row that is alone in its group counts as 0."""
    if not 2 <= members.shape[1] < len(members):
        return 0.0
    sizes = members.sum(axis=0)
    others = members @ sizes - 1
    within, between = sums[members] / np.maximum(others, 1), np.where(members, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((others > 0) * (between - within) / np.maximum(np.maximum(between, within), 1e-300)))


def best_k_means(points: np.ndarray, seed: int) -> tuple[float, int]:
    """The strongest silhouette of k-means with 2 to 8 groups, and its k."""
    from sklearn.cluster import KMeans

    counts = [k for k in K_MEANS_RANGE if k < len(points)]
    scores = silhouettes(points, [KMeans(k, n_init=3, random_state=seed).fit_predict(points) for k in counts])
    return max(scores), counts[int(np.argmax(scores))]
