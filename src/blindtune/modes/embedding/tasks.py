"""The embedding target's work, as it runs in a worker."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from blindtune.features.batches import Method
from blindtune.maps.corrections import correction_in
from blindtune.maps.placing import ANCHORS
from blindtune.maps.stored import Anchors, Map
from blindtune.metrics.groups import count_groups
from blindtune.model import Metrics, Params, Value
from blindtune.models.neighbors import Neighbors, neighbors_among, neighbors_within
from blindtune.models.umap import fit_umap
from blindtune.modes.embedding.scoring import Judge


@dataclass(frozen=True, eq=False)
class Context:
    judges: dict[Method, Judge]
    """One for each batch correction."""
    widest: int


class Measured(Value):
    metrics: Metrics


@lru_cache(maxsize=6)
def _neighbours(judge: Judge, widest: int, metric: str) -> Neighbors:
    return neighbors_within(judge.matrix, widest - 1, metric)


def fit_repeat(context: Context, settings: Params, seed: int) -> Map:
    judge = context.judges[correction_in(settings)]
    umap = {name: value for name, value in settings.items() if name != "correction"}
    return Map(map=fit_umap(judge.matrix, umap, seed, _neighbours(judge, context.widest, umap["metric"])))


def measure_maps(context: Context, embeddings: list[np.ndarray], wanted: list[str], correction: Method) -> Measured:
    return Measured(metrics=context.judges[correction].measure(embeddings, wanted))


def cluster_map(context: Context, embedding: np.ndarray, min_cluster_size: int) -> Measured:
    from hdbscan import HDBSCAN

    labels = HDBSCAN(min_cluster_size, min(min_cluster_size, 1023), core_dist_n_jobs=1).fit_predict(embedding)
    return Measured(metrics={"n_groups": count_groups(labels), "noise_fraction": float((labels < 0).mean())})


def find_anchors(context: Context, rows: np.ndarray, correction: Method) -> Anchors:
    judge = context.judges[correction]
    return Anchors(anchors=neighbors_among(rows, judge.matrix, ANCHORS, judge.metric)[0])
