"""Nearest neighbours, without ever holding all distances."""

import numpy as np

EXACT_UP_TO = 60_000
"""Above this many rows, the neighbours within one set are approximate."""


def neighbors_within(rows: np.ndarray, count: int, metric: str = "euclidean") -> tuple[np.ndarray, np.ndarray]:
    """Indices and distances of each row's nearest other rows."""
    count = min(count, len(rows) - 1)
    if len(rows) > EXACT_UP_TO and rows.shape[1] > 10:
        return _approximate(rows, count, metric)
    distances, indices = _index(rows, metric).kneighbors(n_neighbors=count)
    return indices.astype(np.int32), distances.astype(np.float32)


def neighbors_among(
    queries: np.ndarray, rows: np.ndarray, count: int, metric: str = "euclidean"
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and distances of the nearest of `rows` to each query."""
    distances, indices = _index(rows, metric).kneighbors(queries, min(count, len(rows)))
    return indices.astype(np.int32), distances.astype(np.float32)


def _index(rows: np.ndarray, metric: str):  # type: ignore[no-untyped-def]
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(metric=metric).fit(rows)


def _approximate(rows: np.ndarray, count: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    from pynndescent import NNDescent

    index = NNDescent(rows, metric=metric, n_neighbors=count + 1, random_state=0, n_jobs=1)
    indices, distances = index.neighbor_graph
    others = np.argsort(indices == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(indices, others, 1).astype(np.int32), np.take_along_axis(distances, others, 1)
