"""Rows that repeat another, exactly or but for rounding. UMAP would make an island of each such set."""

import numpy as np

NEAR = 1e-4
"""Two values are the same within this share of their column's spread."""


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each distinct row's first appearance, in order, and each row's place among those."""
    whole_rows = np.ascontiguousarray(matrix).view(np.dtype((np.void, matrix.itemsize * matrix.shape[1])))
    _, first, exact = np.unique(whole_rows.ravel(), return_index=True, return_inverse=True)
    _, first, inverse = np.unique(_near_sets(matrix[first])[exact], return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]


def _near_sets(matrix: np.ndarray) -> np.ndarray:
    from scipy import sparse, spatial

    count, tolerance = len(matrix), _tolerances(matrix)
    # Rows that are close are close in any projection, where a tree finds them quickly.
    axes = np.random.default_rng(0).normal(size=(len(tolerance), 4)) / (tolerance[:, None] * len(tolerance) ** 0.5)
    points = np.concatenate([block @ axes for block in np.array_split(matrix, 1 + matrix.size // 4_000_000)])
    nearest = spatial.KDTree(points, balanced_tree=False).query(points, 8, distance_upper_bound=4)[1]
    rows, ranks = np.nonzero((nearest < count) & (nearest != np.arange(count)[:, None]))
    others = nearest[rows, ranks]
    for values, limit in zip(matrix.T, tolerance, strict=True):
        close = np.abs(values[rows] - values[others]) <= limit
        rows, others = rows[close], others[close]
    links = sparse.coo_array((np.ones(len(rows), bool), (rows, others)), (count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def _tolerances(matrix: np.ndarray) -> np.ndarray:
    """The spread is told from the steps between quantiles, which neither outliers nor far-off groups widen."""
    ordered = np.sort(matrix[:: 1 + len(matrix) // 5_000], axis=0).astype(np.float64)
    quantiles = ordered[np.linspace(0, len(ordered) - 1, 41).astype(int)]
    spread = 40 * np.median(np.diff(quantiles, axis=0), axis=0)
    rounding = 5e-7 * np.abs(quantiles[[2, -3]]).max(axis=0)
    return np.maximum(np.maximum(NEAR * spread, rounding), 1e-9 * (np.ptp(matrix, axis=0) + 1e-20))
