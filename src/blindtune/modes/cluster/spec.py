"""The keys of `[cluster]`, and the mode's entry."""

from typing import Literal

from pydantic import Field

from blindtune.config.mode import Mode
from blindtune.features.spec import Data
from blindtune.limits import MAX_ROWS
from blindtune.model import Json, Section

Family = Literal["unimodal", "gaussian_copula", "independent_marginals", "none"]


class Cluster(Section):
    rank_by: Literal["score", "gap"] = "score"
    gap_family: Family = "unimodal"
    copies: int = Field(1, ge=0, le=999)
    margin: float = Field(0.15, ge=0)
    alpha: float = Field(0.05, gt=0, lt=1)
    sweep_maps: int = Field(4, ge=0, le=100)
    rescore_top: int = Field(3, ge=0, le=100)
    rescore_copies: int = Field(1, ge=1, le=100)
    refine: bool = True
    refits: int = Field(8, ge=2, le=1000)
    search_epochs: int = Field(100, ge=11)
    graph_neighbors: int = Field(15, ge=1, le=1000)
    sample_rows: int = Field(5_000, ge=200, le=MAX_ROWS)
    final_rows: int = Field(20_000, ge=200, le=MAX_ROWS)


def _defaults(stated: Json) -> Json:
    adaptive = stated.get("optimize.sampler", "optuna_tpe") == "optuna_tpe"
    return {"search.prune": adaptive, "search.stop_early": adaptive}


CLUSTER = Mode(
    target="blindtune.modes.cluster.target:ClusterTarget",
    story="blindtune.modes.cluster.report:ClusterStory",
    predictor="blindtune.modes.cluster.predict:apply_study",
    sections=(Data, Cluster),
    n_trials=48,
    fold_modes=("subsets",),
    defaults=_defaults,
    paths=("data.path",),
    revisable=("cluster.copies", "cluster.alpha", "cluster.margin"),
    prunes=True,
    starter=("cluster",),
    method=2,
)
