"""The rows that a fit sees: a subset of the searched sample, or of a structureless copy of it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from blindtune.metrics.groups import undirected_edges
from blindtune.models.neighbors import neighbours_among, neighbours_within
from blindtune.models.umap import Neighbours, umap_neighbours
from blindtune.modes.cluster.copies import structureless_copy
from blindtune.modes.cluster.merging import few_axes
from blindtune.modes.cluster.valleys import without_steps
from blindtune.seeds import derive_seed


@dataclass(frozen=True)
class Selection:
    """Which of the table's distinct rows are searched, and which take part in the final fit."""

    total: int
    sampled: np.ndarray
    fitted: np.ndarray

    @property
    def sampled_among_fitted(self) -> np.ndarray:
        return np.searchsorted(self.fitted, self.sampled)


@dataclass(frozen=True, eq=False)
class Context:
    """What every worker holds."""

    matrix: np.ndarray
    """The rows of the final fit."""
    sampled: np.ndarray
    """Which of those are searched."""
    metric: str
    family: str
    fraction: float
    widest: int
    graph_neighbours: int
    seed: int


@dataclass(frozen=True)
class Subset:
    copy: str | None
    """The name of a structureless copy, or None for the table itself."""
    draw: str
    """Subsets of one name and index hold the same positions in the table and in each copy."""
    index: int


@dataclass(frozen=True)
class Smooth:
    """The points as valleys are looked for in them."""

    points: np.ndarray
    continuous: bool
    """Whether no column had steps to smooth."""


class Source:
    """The searched sample or a copy of it, with what is worked out from it only once."""

    def __init__(self, context: Context, matrix: np.ndarray) -> None:
        self.context, self.matrix = context, matrix

    @cached_property
    def graph(self) -> tuple[np.ndarray, np.ndarray]:
        """Indices and distances of each row's nearest others."""
        return neighbours_within(self.matrix, self.context.graph_neighbours, self.context.metric)

    @cached_property
    def points(self) -> np.ndarray:
        """The rows where straight lines between them follow the metric."""
        return on_sphere(self.matrix, self.context.metric)

    @cached_property
    def smooth(self) -> Smooth:
        spread = without_steps(self.points, self.context.seed)
        return Smooth(few_axes(spread, None), np.array_equal(spread, self.points))


class Part:
    """One subset of a source."""

    def __init__(self, source: Source, subset: Subset) -> None:
        self.context, total = source.context, len(source.matrix)
        rng = np.random.default_rng(derive_seed(self.context.seed, "subset", subset.draw, subset.index))
        self.fitted = rng.permutation(total) < subset_size(total, self.context.fraction)
        self._source, self._neighbours = source, dict[str, Neighbours]()

    @property
    def matrix(self) -> np.ndarray:
        return self._source.matrix[self.fitted]

    def neighbours(self, metric: str) -> Neighbours:
        if metric not in self._neighbours:
            width = max(self.context.widest, self.context.graph_neighbours + 1)
            self._neighbours[metric] = umap_neighbours(self.matrix, width, metric)
        return self._neighbours[metric]

    @cached_property
    def graph(self) -> np.ndarray:
        return self.neighbours(self.context.metric)[0][:, 1 : self.context.graph_neighbours + 1]

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        return undirected_edges(self.graph)

    @cached_property
    def voters(self) -> np.ndarray:
        """The nearest fitted rows of each row that was held out."""
        held_out, context = self._source.matrix[~self.fitted], self.context
        return neighbours_among(held_out, self.matrix, context.graph_neighbours, context.metric)[0]


def subset_size(rows: int, fraction: float) -> int:
    return min(round(rows * fraction), rows - 1)


def on_sphere(matrix: np.ndarray, metric: str) -> np.ndarray:
    """Under an angular metric a row's length means nothing, and must not pass for a column's spread."""
    if metric not in ("cosine", "correlation"):
        return matrix
    centred = matrix - matrix.mean(axis=1, keepdims=True) * (metric == "correlation")
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-30))


@lru_cache(maxsize=4)
def source(context: Context, copy: str | None) -> Source:
    if copy is None:
        everything = len(context.sampled) == len(context.matrix)
        return Source(context, context.matrix if everything else context.matrix[context.sampled])
    seed = derive_seed(context.seed, "copy", copy)
    return Source(context, structureless_copy(source(context, None).points, context.family, seed))


@lru_cache(maxsize=12)
def part(context: Context, subset: Subset) -> Part:
    return Part(source(context, subset.copy), subset)
