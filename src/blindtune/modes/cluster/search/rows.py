"""The rows that a fit sees: the searched sample or a null table like it, prepared in one way, whole or in part."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from blindtune.metrics.groups import undirected_edges
from blindtune.models.neighbors import neighbors_among
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.models.umap import Neighbors, umap_neighbors
from blindtune.modes.cluster.null.tables import null_table
from blindtune.modes.cluster.tree.splits import Tester, separation_space
from blindtune.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class Context:
    """What every worker holds."""

    pool: np.ndarray
    """The features of the rows that are drawn on the map, and from which refits take theirs."""
    sampled: np.ndarray
    """Which of those are searched."""
    repeats: np.ndarray
    """How often each searched row counts in the test of separation."""
    n_measures: int
    metric: str
    family: str
    fraction: float
    widest: int
    graph_neighbors: int
    seed: int


@dataclass(frozen=True)
class View:
    preparation: str
    null: str | None = None
    """The name of a null table, or None for the sample itself."""


@dataclass(frozen=True)
class Subset:
    view: View
    draw: str | None = None
    """None for all rows. Subsets of one draw hold the same positions in every view."""


class Prepared:
    """A view, with what is worked out from it only once."""

    def __init__(self, context: Context, view: View) -> None:
        self._context, self._view, self._matrix = context, view, table(context, view.null)
        self.preparation = fit_preparation(view.preparation, self._matrix, context.n_measures)
        self.points = prepared(self.preparation, self._matrix)

    @cached_property
    def tester(self) -> Tester:
        context = self._context
        space = separation_space(self._matrix, self._view.preparation, context.n_measures, context.metric)
        counted = np.repeat(np.arange(len(self.points)), 1 if self._view.null else context.repeats)
        return Tester(*space, part(context, Subset(self._view)).graph, counted)


class Part:
    """A subset, with its neighbours."""

    def __init__(self, context: Context, subset: Subset) -> None:
        self._context, self._all, self._neighbors = context, view(context, subset.view).points, dict[str, Neighbors]()
        total = len(self._all)
        order = np.random.default_rng(derive_seed(context.seed, "subset", subset.draw or "")).permutation(total)
        self.fitted = order < (subset_size(total, context.fraction) if subset.draw else total)

    @property
    def points(self) -> np.ndarray:
        return self._all[self.fitted]

    def neighbors(self, metric: str) -> Neighbors:
        if metric not in self._neighbors:
            width = max(self._context.widest, self._context.graph_neighbors + 1)
            self._neighbors[metric] = umap_neighbors(self.points, width, metric)
        return self._neighbors[metric]

    @cached_property
    def graph(self) -> Neighbors:
        """Each fitted row's nearest others, and their distances."""
        indices, distances = self.neighbors(self._context.metric)
        others = slice(1, self._context.graph_neighbors + 1)
        return indices[:, others], distances[:, others]

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        return undirected_edges(self.graph[0])

    @cached_property
    def voters(self) -> np.ndarray:
        """The nearest fitted rows of each row that was held out."""
        held_out, context = self._all[~self.fitted], self._context
        return neighbors_among(held_out, self.points, context.graph_neighbors, context.metric)[0]


def subset_size(rows: int, fraction: float) -> int:
    return min(round(rows * fraction), rows - 1)


@lru_cache(maxsize=4)
def table(context: Context, null: str | None) -> np.ndarray:
    if null is None:
        return context.pool if len(context.sampled) == len(context.pool) else context.pool[context.sampled]
    matrix = table(context, None)
    if context.metric in ("cosine", "correlation"):  # a row's length must not pass for a column's spread
        matrix = matrix - matrix.mean(axis=1, keepdims=True) * (context.metric == "correlation")
        matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), np.float32(1e-30))
    return null_table(matrix, context.family, derive_seed(context.seed, "copy", null))


view = lru_cache(maxsize=8)(Prepared)
part = lru_cache(maxsize=16)(Part)
