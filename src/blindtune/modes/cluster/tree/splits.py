"""The space in which splits are tested, and which pairs of groups are put to the test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import chdtrc

from blindtune.constants import MOST_STEPPED, SEAM, SHAPE_COLUMNS, STRIP, TEST_AXES, TEST_NEIGHBORS
from blindtune.metrics.groups import contingency
from blindtune.model import Value
from blindtune.models.preprocess import fit_preparation, without_false_peaks
from blindtune.modes.cluster.placing import fill_noise, local_dimensions
from blindtune.modes.cluster.tree.separation import column_steps, separation


class Split(Value):
    first: int
    second: int
    p_value: float
    """Of this split alone."""
    rows: int
    tie: float
    """Higher between nearer groups."""


def separation_space(
    matrix: np.ndarray, preparation: str, n_measures: int, metric: str
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Plain. The prepared rows on their leading axes; and how one step of each stepped column moves a row there."""
    from sklearn.decomposition import PCA

    name = without_false_peaks(preparation, matrix) + "+cosine" * (metric in ("cosine", "correlation"))
    prepare = fit_preparation(name, matrix, n_measures)
    base, step = column_steps(matrix)
    stepped = np.flatnonzero(step)
    stepped = stepped[np.argsort(matrix[:, stepped].std(axis=0) / np.abs(step[stepped]), kind="stable")[:MOST_STEPPED]]
    usual = matrix[np.argsort(np.abs(matrix).sum(axis=1), kind="stable")[len(matrix) // 2]]
    moved = np.tile(usual.astype(np.float64), (2, len(stepped), 1))
    moved[:, np.arange(len(stepped)), stepped] = base[stepped], (base + step)[stepped]
    points = prepare.transform(np.vstack([matrix, *moved]))
    if points.shape[1] > TEST_AXES:
        axes = PCA(min(TEST_AXES, len(matrix) - 1), svd_solver="randomized", random_state=0)
        points = axes.fit(points[: len(matrix)]).transform(points)
    points, before, after = np.split(points, [len(matrix), len(matrix) + len(stepped)])
    places = ((matrix[:, stepped] - base[stepped]) / step[stepped]).astype(np.float32)
    # From one category to another, two of its flags change at once.
    flags = np.reshape(np.isin(places, (0, 1)).all(axis=0), (-1, 1))
    return points, ((after - before) * (1 + flags), places)


@dataclass(frozen=True)
class Tester:
    points: np.ndarray
    steps: tuple[np.ndarray, np.ndarray]
    graph: tuple[np.ndarray, np.ndarray]
    counted: np.ndarray
    """The rows that the test counts, some of them more than once."""
    strict: bool = True

    def links(self, labels: np.ndarray) -> np.ndarray:
        """How strongly each two groups are tied by neighbours; between untied ones, the nearer rank higher."""
        near = self.graph[0][:, :TEST_NEIGHBORS]
        counts = contingency(
            np.append(np.repeat(labels, near.shape[1]), labels.max()), np.append(labels[near], labels.max())
        )[1:, 1:]
        counts = counts + counts.T
        volumes = np.maximum(counts.sum(axis=1), 1)
        centres = [
            self.points[labels == group].sum(axis=0) / max(np.sum(labels == group), 1) for group in range(len(counts))
        ]
        return np.where(counts > 0, counts / np.sqrt(np.outer(volumes, volumes)), -cdist(centres, centres))

    def splits(self, labels: np.ndarray, parents: Sequence[int | None] = (), in_field: bool = False) -> list[Split]:
        """Among siblings, the strongest ties that join them all. Each group's nearest sibling is one of those.

        A single clump is held against its field. Other noise counts with its neighbours' group.
        """
        labels = labels if in_field else fill_noise(labels, self.graph[0])
        if labels.max() < 1:
            return [self._test(labels, 0, -1, 0)] if in_field and labels.max() == 0 else []
        family, links = np.array(parents or [None] * (labels.max() + 1)), self.links(labels)
        tree = coo_array(minimum_spanning_tree(np.triu(2 - links, 1) * (family[:, None] == family)))
        # Two groups that touch only through others may be the ends of one arc, with nothing on the line between them.
        island = connected_components(links > 0, directed=False)[1]
        return [
            self._test(labels, int(first), int(second), 2 - cost, bool(cost < 2 or island[first] != island[second]))
            for first, second, cost in zip(tree.row, tree.col, tree.data, strict=True)
        ]

    def _is_seamless(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Whether two groups are parts of one sheet, which shows a valley where it folds.

        In more dimensions, neighbours say too little: columns of noise tie groups across any gap.
        """
        near, distances = (part[:, :TEST_NEIGHBORS] for part in self.graph)
        # Sparse rows point into a dense group across any gap, so only the ties that are returned count.
        ties, rows = 2 * min(second[near[first]].sum(), first[near[second]].sum()), min(first.sum(), second.sum())
        dimensions = local_dimensions(distances[first | second])
        on_border = rows * (near.shape[1] / max(rows, 1)) ** (1 / dimensions)
        on_border /= STRIP if ties > 2 * near.shape[1] else 1
        return bool(dimensions < SHAPE_COLUMNS and ties > SEAM * near.shape[1] * on_border)

    def _test(self, labels: np.ndarray, first: int, second: int, tie: float, testable: bool = True) -> Split:
        rows = self.counted
        sides = labels[rows] == first, labels[rows] == second
        p_value = (
            separation(self.points[rows], *sides, (self.steps[0], self.steps[1][rows]), self.strict)
            if testable and not (self.strict and second >= 0 and self._is_seamless(labels == first, labels == second))
            else 1.0
        )
        return Split(first=first, second=second, p_value=p_value, rows=np.sum(sides), tie=tie)


def adjusted(splits: list[Split], tries: float = 1) -> list[Split]:
    """Bonferroni's correction, with each split given its share of the rows that are tested."""
    total = tries * sum(split.rows for split in splits)
    return [own.model_copy(update={"p_value": min(1.0, own.p_value * total / own.rows)}) for own in splits]


def clearest(splits: list[Split]) -> float:
    return min((own.p_value for own in splits), default=1.0)


def together(splits: list[Split]) -> float:
    """The clearest split's p-value, or Fisher's for all: many small groups show what no two of them can."""
    evidence = -2 * np.log([own.p_value + 1e-300 for own in splits]).sum()
    return min(clearest(adjusted(splits)), float(chdtrc(2 * len(splits), evidence))) if splits else 1.0


def joined(labels: np.ndarray, splits: list[Split], level: float) -> np.ndarray:
    """The groups that remain when every split with a p-value above `level` is undone."""
    weak = np.array(
        [(own.first, own.second) for own in splits if own.p_value > level and own.second >= 0], int
    ).reshape(-1, 2)
    graph = coo_array((np.ones(len(weak)), weak.T), shape=(labels.max() + 1,) * 2)
    return np.append(connected_components(graph, directed=False)[1], -1)[labels].astype(np.int32)
