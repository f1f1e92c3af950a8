"""The rows that a fit sees, with what a worker need work out from them only once."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from blindtune.metrics.groups import undirected_edges
from blindtune.models.neighbors import Neighbors, neighbors_within
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.modes.cluster.validation.null_tables import null_table
from blindtune.seeds import derive_seed
from blindtune.store.fits import digest


@dataclass(frozen=True)
class Sample:
    """Rows to search. Its key is part of every task's name, so that fits of other rows are never taken for its own."""

    key: str
    n_measures: int
    matrix: np.ndarray | None = field(default=None, compare=False)
    """None for the study's own sample, which the workers hold already."""

    @classmethod
    def of(cls, matrix: np.ndarray, n_measures: int) -> "Sample":
        return cls(digest(matrix), n_measures, matrix)


@dataclass(frozen=True, eq=False)
class Context:
    """What every worker holds."""

    pools: dict[str, np.ndarray]
    """The features of the rows from which refits and the test of separation take theirs.

    Each batch correction has its own, under the key of its sample.
    """
    sampled: np.ndarray
    """Which of those are searched."""
    metric: str
    null_family: str
    widest: int
    graph_neighbors: int
    seed: int
    estimator: Any = None
    """The user's own clusterer."""


@dataclass(frozen=True)
class View:
    """A sample, or a null table like it, prepared in one way; all of it, or a subset."""

    sample: Sample
    preparation: str
    null: str | None = None
    subset: tuple[str, float] | None = None
    """Its name and its share of the rows. Subsets of one name hold the same positions in every view."""


class Prepared:
    def __init__(self, sample: Sample, preparation: str) -> None:
        assert sample.matrix is not None
        self.preparation = fit_preparation(preparation, sample.matrix, sample.n_measures)
        self.points = prepared(self.preparation, sample.matrix)


class Rows:
    """The prepared rows of a view, with their neighbours."""

    def __init__(self, context: Context, view: View) -> None:
        self._context, self._neighbors = context, dict[tuple[str, int], Neighbors]()
        whole = prepare(table(context, view.sample, view.null), view.preparation)
        self.preparation, total = whole.preparation, len(whole.points)
        self.fitted = np.ones(total, bool)
        if view.subset:
            order = np.random.default_rng(derive_seed(context.seed, "subset", view.subset[0])).permutation(total)
            self.fitted = order < subset_size(total, view.subset[1])
        self.points = whole.points[self.fitted] if view.subset else whole.points
        self.held_out = whole.points[~self.fitted]

    def neighbors(self, metric: str, least: int = 0) -> Neighbors:
        """As many as any trial needs, so that they are looked up once."""
        key = metric, max(least - 1, self._context.widest - 1, self._context.graph_neighbors)
        if key not in self._neighbors:
            self._neighbors[key] = neighbors_within(self.points, key[1], metric)
        return self._neighbors[key]

    @cached_property
    def graph(self) -> Neighbors:
        indices, distances = self.neighbors(self._context.metric)
        return indices[:, : self._context.graph_neighbors], distances[:, : self._context.graph_neighbors]

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        return undirected_edges(self.graph[0])


def subset_size(rows: int, fraction: float) -> int:
    return min(round(rows * fraction), rows - 1)


def pool_of(context: Context, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The rows at hand that are like the sample's, and which of them it holds."""
    if sample.matrix is None:
        return context.pools[sample.key], context.sampled
    return sample.matrix, np.arange(len(sample.matrix))


@lru_cache(maxsize=4)
def table(context: Context, sample: Sample, null: str | None) -> Sample:
    pool, sampled = pool_of(context, sample)
    matrix = pool if len(sampled) == len(pool) else pool[sampled]
    if null is None:
        return replace(sample, matrix=matrix)
    if context.metric in ("cosine", "correlation"):  # a row's length must not pass for a column's spread
        matrix = matrix - matrix.mean(axis=1, keepdims=True) * (context.metric == "correlation")
        matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), np.float32(1e-30))
    return Sample.of(
        null_table(matrix, context.null_family, derive_seed(context.seed, "copy", null)), sample.n_measures
    )


prepare = lru_cache(maxsize=8)(Prepared)
rows_of = lru_cache(maxsize=16)(Rows)
