"""The fitted model, which alone gives a row its group: in labels.csv, in `apply` and in the estimator."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from blindtune.features.counts import Genes
from blindtune.maps.placing import ANCHORS
from blindtune.model import Value
from blindtune.models.neighbors import Neighbors, nearest_others
from blindtune.models.preprocess import prepared
from blindtune.modes.cluster.fitting.voting import VOTERS, nearest_voters, weighted_vote
from blindtune.modes.cluster.search.rows import Prepared, Sample, prepare
from blindtune.tables.table import Table

MODEL = "_state/groups.npz"
ERROR_DRAWS = 20
"""Gives a confidence in steps of 0.05."""


class Placed(Value):
    leaves: np.ndarray
    """The model's `tree` leads from these to the groups of every level. -1 is noise."""
    confidence: np.ndarray
    anchors: np.ndarray
    """Each row's nearest voters."""

    @classmethod
    def joined(cls, blocks: Iterable[Self]) -> Self:
        parts = list(blocks)
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in cls.model_fields})


class Voters(Value):
    """The rows that one search grouped. Any row gets the leaf of the nearest of these."""

    matrix: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    reach: np.ndarray
    """For each leaf, how far from its rows a row may lie."""
    preparation: str
    n_measures: int
    n_fitted: int
    """The first rows, on which the preparation is fitted. Further rows of isolated groups follow."""
    first_column: int = 0
    """Where its columns begin among those of `ClusterModel.features`."""

    @property
    def columns(self) -> slice:
        return slice(self.first_column, self.first_column + self.matrix.shape[1])

    @cached_property
    def _fitted(self) -> tuple[Prepared, np.ndarray]:
        with threadpool_limits(1):  # as in the study, so that its own rows get their own groups
            fitted = prepare(Sample.of(self.matrix[: self.n_fitted], self.n_measures), self.preparation)
            further = (
                [prepared(fitted.preparation, self.matrix[self.n_fitted :])] if len(self.matrix) > self.n_fitted else []
            )
        return fitted, np.vstack([fitted.points, *further])

    def nearest(self, matrix: np.ndarray, metric: str) -> Neighbors:
        fitted, points = self._fitted
        return nearest_voters(prepared(fitted.preparation, matrix[:, self.columns]), points, metric)

    def nearest_others(self, metric: str) -> Neighbors:
        """Those that would vote on each voter, if it were new."""
        return nearest_others(self._fitted[1], VOTERS, metric)

    def vote(self, voters: Neighbors, cluster: np.ndarray) -> Placed:
        """A row's confidence is that of its voters, counting only those in its group. `cluster` groups the leaves."""
        leaves, weights = weighted_vote(voters, self.labels, self.reach)
        backing = weights * (cluster[self.labels[voters[0]]] == cluster[leaves][:, None])
        confidence = (backing * self.confidence[voters[0]]).sum(axis=1).astype(np.float32)
        return Placed(leaves=leaves, confidence=confidence, anchors=voters[0][:, :ANCHORS])


class Division(Value):
    """A group that was searched again."""

    leaves: list[int]
    """Those of the group. Their rows go on to the new leaves of the `voters`."""
    voters: Voters
    genes: Genes | None = None
    """Among counts, the genes and components that were chosen anew for its cells."""


class ClusterModel(Value):
    voters: Voters
    divisions: list[Division] = []
    metric: str
    tree: np.ndarray
    """Levels by leaves: the group of each. A last column of -1 lets noise index it too."""
    level: int
    """The place of `cluster` among the levels, from 0."""
    names: list[str] = []
    """Of the groups of `cluster`, by number."""

    @property
    def cluster(self) -> np.ndarray:
        return self.tree[self.level]

    def features(self, encoded: np.ndarray, table: Table) -> np.ndarray:
        """What `predict` takes: the study's features of these rows, then those of any division that has its own."""
        with threadpool_limits(1):
            further = [division.genes.encode(table) for division in self.divisions if division.genes]
        return np.hstack([encoded, *further]) if further else encoded

    def predict(self, matrix: np.ndarray, voters: Neighbors | None = None) -> Placed:
        """`voters` spares the search for each row's nearest, where the caller has made it."""
        placed = self.voters.vote(voters or self.voters.nearest(matrix, self.metric), self.cluster)
        for division in self.divisions:
            if len(rows := np.flatnonzero(np.isin(placed.leaves, division.leaves))):
                within = division.voters.vote(division.voters.nearest(matrix[rows], self.metric), self.cluster)
                placed.leaves[rows] = within.leaves
                placed.confidence[rows] *= within.confidence
        return placed

    def predict_within_errors(
        self, matrix: np.ndarray, errors: np.ndarray | None, seed: int, voters: Neighbors | None = None
    ) -> Placed:
        """With `errors`, the confidence is the share of draws within them that keep the row in its group."""
        placed = self.predict(matrix, voters)
        if errors is None:
            return placed
        groups = self.cluster[placed.leaves]
        kept = [self.cluster[self.predict(drawn).leaves] == groups for drawn in _draws(matrix, errors, seed)]
        return placed.model_copy(update={"confidence": np.mean(kept, axis=0, dtype=np.float32) * (groups >= 0)})


def _draws(matrix: np.ndarray, errors: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for _ in range(ERROR_DRAWS):
        drawn = matrix.copy()
        drawn[:, : errors.shape[1]] += errors * rng.standard_normal(errors.shape, np.float32)
        yield drawn
