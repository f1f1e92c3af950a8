"""The space in which splits are tested, and which pairs of groups are put to the test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from blindtune.metrics.groups import contingency
from blindtune.model import Value
from blindtune.models.preprocess import fit_preparation
from blindtune.modes.cluster.constants import TEST_AXES, TEST_NEIGHBORS
from blindtune.modes.cluster.tree.separation import column_steps, separation

MOST_STEPPED = 500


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

    # Putting rows on a sphere can give one cloud two peaks, so only the user's own metric does that here.
    angular = metric in ("cosine", "correlation")
    steps = [step for step in preparation.split("+") if step != "cosine"] + ["cosine"] * angular
    prepare = fit_preparation("+".join(steps), matrix, n_measures)
    base, step = column_steps(matrix)
    coarsest: np.ndarray = (-np.abs(step) / (matrix.std(axis=0) + 1e-30)).argsort(kind="stable")
    stepped = coarsest[: min(int(np.count_nonzero(step)), MOST_STEPPED)]
    moved = np.tile(base, (len(stepped) + 1, 1))
    moved[np.arange(len(stepped)), stepped] += step[stepped]
    points, moved = (prepare.transform(rows.astype(np.float64)) for rows in (matrix, moved))
    if points.shape[1] > TEST_AXES:
        axes = PCA(min(TEST_AXES, len(points) - 1), svd_solver="randomized", random_state=0).fit(points)
        points, moved = axes.transform(points), axes.transform(moved)
    places = ((matrix[:, stepped] - base[stepped]) / step[stepped]).astype(np.float32)
    # From one category to another, two of its flags change at once.
    return points, ((moved[:-1] - moved[-1]) * (1 + np.isin(places, (0, 1)).all(axis=0))[:, None], places)


@dataclass(frozen=True)
class Tester:
    points: np.ndarray
    steps: tuple[np.ndarray, np.ndarray]
    neighbors: np.ndarray

    def links(self, labels: np.ndarray) -> np.ndarray:
        """How strongly each two groups are tied by neighbours; between untied ones, the nearer rank higher."""
        near = self.neighbors[:, :TEST_NEIGHBORS]
        counts = contingency(
            np.append(np.repeat(labels, near.shape[1]), labels.max()), np.append(labels[near], labels.max())
        )[1:, 1:]
        counts = counts + counts.T
        volumes = np.maximum(counts.sum(axis=1), 1)
        centres = [
            self.points[labels == group].sum(axis=0) / max(np.sum(labels == group), 1) for group in range(len(counts))
        ]
        return np.where(counts > 0, counts / np.sqrt(np.outer(volumes, volumes)), -cdist(centres, centres))

    def test(self, labels: np.ndarray, first: int, second: int, tie: float) -> Split:
        p_value = separation(self.points, labels == first, labels == second, self.steps)
        return Split(first=first, second=second, p_value=p_value, rows=np.isin(labels, (first, second)).sum(), tie=tie)

    def splits(self, labels: np.ndarray, parents: Sequence[int | None] = ()) -> list[Split]:
        """Among siblings, the strongest ties that join them all. Each group's nearest sibling is one of those.

        A single group is held against the noise around it.
        """
        if labels.max() < 1:
            return [self.test(labels, 0, -1, 0)] if labels.max() == 0 and labels.min() < 0 else []
        family = np.array(parents or [None] * (labels.max() + 1))
        tree = coo_array(minimum_spanning_tree(np.triu(2 - self.links(labels), 1) * (family[:, None] == family)))
        return [
            self.test(labels, int(first), int(second), -cost)
            for first, second, cost in zip(tree.row, tree.col, tree.data, strict=True)
        ]


def adjusted(splits: list[Split]) -> list[float]:
    """Bonferroni's correction, with each split given its share of the rows that are tested."""
    return [min(1.0, own.p_value * sum(split.rows for split in splits) / own.rows) for own in splits]


def joined(labels: np.ndarray, splits: list[Split], level: float) -> np.ndarray:
    """The groups that remain when every split with a p-value above `level` is undone."""
    weak = np.array(
        [(own.first, own.second) for own in splits if own.p_value > level and own.second >= 0], int
    ).reshape(-1, 2)
    graph = coo_array((np.ones(len(weak)), weak.T), shape=(labels.max() + 1,) * 2)
    return np.append(connected_components(graph, directed=False)[1], -1)[labels].astype(np.int32)
