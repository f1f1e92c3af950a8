"""Nearest neighbours, without ever holding all distances."""

import numpy as np

EXACT_UP_TO = 60_000
"""Above this many rows, `neighbors_within` is approximate."""
TREE_COLUMNS = 8
"""In more columns, a tree is slower than taking all distances, a block at a time."""
Neighbors = tuple[np.ndarray, np.ndarray]
"""For each row, the indices of its neighbours, the nearest first, and their distances."""


def nearest_others(rows: np.ndarray, count: int, metric: str = "euclidean") -> Neighbors:
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(metric=metric, algorithm="brute" if rows.shape[1] > TREE_COLUMNS else "auto").fit(rows)
    distances, indices = index.kneighbors(n_neighbors=min(count, len(rows) - 1))
    return indices.astype(np.int32), distances.astype(np.float32)


def neighbors_within(rows: np.ndarray, count: int, metric: str = "euclidean") -> Neighbors:
    """`nearest_others`, for any number of rows."""
    if len(rows) <= EXACT_UP_TO or rows.shape[1] <= TREE_COLUMNS:
        return nearest_others(rows, count, metric)
    from pynndescent import NNDescent

    indices, distances = NNDescent(rows, metric=metric, n_neighbors=count + 1, random_state=0, n_jobs=1).neighbor_graph
    others = np.argsort(indices == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(indices, others, 1).astype(np.int32), np.take_along_axis(distances, others, 1)


def neighbors_among(queries: np.ndarray, rows: np.ndarray, count: int, metric: str = "euclidean") -> Neighbors:
    """The nearest of `rows` to each query."""
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(metric=metric, algorithm="brute" if rows.shape[1] > TREE_COLUMNS else "auto").fit(rows)
    distances, indices = index.kneighbors(queries, min(count, len(rows)))
    return indices.astype(np.int32), distances.astype(np.float32)
