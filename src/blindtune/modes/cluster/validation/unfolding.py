"""The guard for curves, rings and folded sheets, whose shadow on a straight line has valleys that they have not.

Distances are taken along the graph of neighbours, which unfolds such shapes, as in Isomap.
"""

from typing import Any

import numpy as np

from blindtune.modes.cluster.fitting.noise import NEAREST, local_dimensions
from blindtune.modes.cluster.validation.valley import balanced, dip_test

LANDMARKS = 10
SEAM, SHEET_SEAM = 0.7, 0.35
"""A border with this share of the links that cross a group's middle is no valley. Across a sheet, chance thins more."""


def unfolded_p_value(graph: Any, labels: np.ndarray, pair: tuple[int, int], rng: np.random.Generator) -> float:
    """The larger p-value of the dip along two unfolded lines, with any other groups' rows that lie between the two.

    On one line a row's place is the difference of its squared distances from the groups' middles. That folds back on a
    ring, so on the other it is the distance from the other group, less one step between neighbours.

    It is 1 if the border cuts nearly as many links between neighbours as a cut through the middle of a group does.
    Groups whose main parts no path joins need no guard.
    """
    from scipy.sparse.csgraph import connected_components

    islands = connected_components(graph, directed=False)[1]
    home, other_home = (np.bincount(islands[labels == group]).argmax() for group in pair)
    if home != other_home:
        return 0.0
    first, second = (np.flatnonzero((labels == group) & (islands == home)) for group in pair)
    spacings = np.sort(graph.data.reshape(len(labels), -1)[np.append(first, second)])
    by_middles = _squares_from_middle(graph, first, rng) - _squares_from_middle(graph, second, rng)

    halves = (np.array_split(rows[np.argsort(by_middles[rows], kind="stable")], 2) for rows in (first, second))
    seam = SHEET_SEAM if local_dimensions(spacings) < 3 else SEAM
    if _links(graph, first, second) > seam * min(_links(graph, *parts) for parts in halves):
        return 1.0

    from_first, from_second = (_distances(graph, rows, min_only=True) for rows in (first, second))
    offsets = from_first - from_second
    by_borders = offsets - np.sign(offsets) * np.median(spacings[:, NEAREST])
    between = (islands == home) & (labels >= 0) & (np.maximum(from_first, from_second) < from_first[second].min())
    return max(
        dip_test(np.concatenate([*balanced(line[first], line[second]), line[between]]))[1]
        for line in (by_middles, by_borders)
    )


def _distances(graph: Any, sources: np.ndarray, min_only: bool = False) -> np.ndarray:
    from scipy.sparse.csgraph import dijkstra

    return np.nan_to_num(dijkstra(graph, False, sources, min_only=min_only), posinf=0)


def _squares_from_middle(graph: Any, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    remoteness = np.mean(_distances(graph, rng.choice(rows, LANDMARKS))[:, rows] ** 2, axis=0)
    return np.mean(_distances(graph, rows[np.argsort(remoteness, kind="stable")[:LANDMARKS]]) ** 2, axis=0)


def _links(graph: Any, rows: np.ndarray, others: np.ndarray) -> int:
    """Sparse rows point into a dense group across any valley, so the fewer of the two directions count."""
    return min(graph[rows][:, others].nnz, graph[others][:, rows].nnz)
