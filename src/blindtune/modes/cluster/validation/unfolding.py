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


class Unfolding:
    """The `graph` has a row of distances for each point, to the same number of neighbours."""

    def __init__(self, graph: Any, seed: int) -> None:
        from scipy.sparse.csgraph import connected_components

        self._graph, self._both_ways, self._seed = graph, graph.maximum(graph.T).astype(np.float64), seed
        self._islands = connected_components(self._both_ways)[1]
        self._middles: dict[bytes, np.ndarray] = {}

    def p_value(self, labels: np.ndarray, pair: tuple[int, int]) -> float:
        """The larger p-value of the dip along two unfolded lines, with any other groups' rows between the two.

        On one line a row's place is the difference of its squared distances from the groups' middles. That folds back
        on a ring, so on the other it is the distance from the other group, less one step between neighbours.

        It is 1 if the border cuts nearly as many links between neighbours as a cut through the middle of a group does.
        Groups whose main parts no path joins need no guard.
        """
        home, other_home = (np.bincount(self._islands[labels == group]).argmax() for group in pair)
        if home != other_home:
            return 0.0
        at_home = self._islands == home
        first, second = (np.flatnonzero((labels == group) & at_home) for group in pair)
        spacings = np.sort(self._graph.data.reshape(len(labels), -1)[np.append(first, second)])
        by_middles = self._squares_from_middle(first) - self._squares_from_middle(second)

        halves = (np.array_split(rows[np.argsort(by_middles[rows], kind="stable")], 2) for rows in (first, second))
        seam = SHEET_SEAM if local_dimensions(spacings) < 3 else SEAM
        if self._links(first, second) > seam * min(self._links(*parts) for parts in halves):
            return 1.0

        from_first, from_second = (self._distances(rows, min_only=True) for rows in (first, second))
        offsets = from_first - from_second
        by_borders = offsets - np.sign(offsets) * np.median(spacings[:, NEAREST])
        between = at_home & (labels >= 0) & (np.maximum(from_first, from_second) < from_first[second].min())
        return max(
            dip_test(np.concatenate([*balanced(line[first], line[second]), line[between]]))[1]
            for line in (by_middles, by_borders)
        )

    def _distances(self, sources: np.ndarray, min_only: bool = False) -> np.ndarray:
        from scipy.sparse.csgraph import dijkstra

        return np.nan_to_num(dijkstra(self._both_ways, indices=sources, min_only=min_only), posinf=0)

    def _squares_from_middle(self, rows: np.ndarray) -> np.ndarray:
        """A group is in several pairs, and often at several levels."""
        if (key := rows.tobytes()) not in self._middles:
            landmarks = np.random.default_rng(self._seed).choice(rows, LANDMARKS)
            remoteness = np.mean(self._distances(landmarks)[:, rows] ** 2, axis=0)
            middle = rows[np.argsort(remoteness, kind="stable")[:LANDMARKS]]
            self._middles[key] = np.mean(self._distances(middle) ** 2, axis=0)
        return self._middles[key]

    def _links(self, rows: np.ndarray, others: np.ndarray) -> int:
        """Sparse rows point into a dense group across any valley, so the fewer of the two directions count."""
        return min(self._graph[rows][:, others].nnz, self._graph[others][:, rows].nnz)
