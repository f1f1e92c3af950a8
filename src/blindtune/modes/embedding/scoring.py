"""The three objectives of a map, each computed only when it is wanted."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindtune.metrics import maps
from blindtune.model import Metrics
from blindtune.objective import Objective
from blindtune.seeds import derive_seed

DEFAULT_WEIGHTS = {"neighborhood_preservation": 0.4, "stability": 0.3, "cluster_structure": 0.3}


@dataclass(frozen=True, eq=False)
class Judge:
    """The table against which maps are measured."""

    matrix: np.ndarray
    metric: str
    neighbours: int
    metric_rows: int
    seed: int
    classes: np.ndarray | None = None
    """A code for each row; -1 where its label is empty."""

    @cached_property
    def judged(self) -> np.ndarray:
        rng = np.random.default_rng(derive_seed(self.seed, "judged"))
        return np.sort(rng.permutation(len(self.matrix))[: self.metric_rows])

    @cached_property
    def true_neighbours(self) -> np.ndarray:
        return maps.nearest(self.matrix.astype(np.float64), self.judged, self.neighbours, self.metric)

    def measure(self, embeddings: Sequence[np.ndarray], wanted: Collection[str]) -> Metrics:
        """The first embedding is the one that is judged; the others are its repeats."""
        primary, metrics = embeddings[0], {}
        preservation = "neighborhood_preservation" in wanted
        if preservation or "trustworthiness" in wanted:
            claimed = maps.nearest(primary, self.judged, self.neighbours)
            metrics["trustworthiness"] = maps.rank_fidelity(self.matrix, self.judged, claimed, self.metric)
        if preservation or "continuity" in wanted:
            metrics["continuity"] = maps.rank_fidelity(primary, self.judged, self.true_neighbours)
        if preservation:
            metrics["neighborhood_preservation"] = math.sqrt(metrics["trustworthiness"] * metrics["continuity"])
        if "stability" in wanted:
            found = [maps.nearest(embedding, self.judged, self.neighbours) for embedding in embeddings]
            metrics["stability"] = maps.shared_neighbours(found)
        if {"cluster_structure", "silhouette", "n_clusters"} & set(wanted):
            metrics |= self._structure(primary[self.judged])
        return metrics

    def _structure(self, points: np.ndarray) -> Metrics:
        if self.classes is None:
            raw, count = maps.best_k_means(points, derive_seed(self.seed, "k-means"))
        else:
            codes = self.classes[self.judged]
            known = codes >= 0
            raw = maps.silhouettes(points[known], [codes[known]])[0] if known.any() else 0.0
            count = len(np.unique(codes[known]))
        return {"cluster_structure": max(raw, 0.0), "silhouette": raw, "n_clusters": count}


def normalised(weights: Mapping[str, float]) -> dict[str, float]:
    return {name: weight / math.fsum(weights.values()) for name, weight in weights.items()}


def multi_objective(metrics: Metrics, weights: Mapping[str, float]) -> float:
    return Objective(weights=dict(weights), combine="geometric").score(metrics)


def class_codes(labels: Sequence[str] | np.ndarray) -> np.ndarray:
    texts = np.asarray(labels, str)
    return np.where(texts == "", -1, np.unique(texts, return_inverse=True)[1])
