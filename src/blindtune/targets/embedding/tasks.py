"""The embedding target's work, as it runs in a worker."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from blindtune.metrics.groups import count_groups
from blindtune.metrics.neighbours import neighbours_among
from blindtune.model import Params
from blindtune.targets.embedding.scoring import Judge
from blindtune.targets.maps.fitting import Neighbours, fit_umap, umap_neighbours
from blindtune.targets.maps.placing import ANCHORS


@dataclass(frozen=True, eq=False)
class Context:
    judge: Judge
    widest: int


@lru_cache(maxsize=4)
def _neighbours(context: Context, metric: str) -> Neighbours:
    return umap_neighbours(context.judge.matrix, context.widest, metric)


def fit_repeat(context: Context, settings: Params, seed: int) -> dict[str, Any]:
    return {"map": fit_umap(context.judge.matrix, _neighbours(context, settings["metric"]), settings, seed)}


def measure_maps(context: Context, embeddings: list[np.ndarray], wanted: list[str]) -> dict[str, Any]:
    return context.judge.measure(embeddings, wanted)


def cluster_map(context: Context, embedding: np.ndarray, min_cluster_size: int) -> dict[str, Any]:
    from hdbscan import HDBSCAN

    labels = HDBSCAN(min_cluster_size, min(min_cluster_size, 1023), core_dist_n_jobs=1).fit_predict(embedding)
    return {"n_groups": count_groups(labels), "noise_fraction": float((labels < 0).mean())}


def find_anchors(context: Context, rows: np.ndarray) -> dict[str, Any]:
    return {"anchors": neighbours_among(rows, context.judge.matrix, ANCHORS, context.judge.metric)[0]}
