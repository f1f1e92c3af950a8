"""The keys of `[cluster]`, and the mode's entry."""

from typing import Literal

from pydantic import Field

from blindtune.config.mode import Mode
from blindtune.features.spec import Data
from blindtune.limits import MAX_ROWS
from blindtune.model import Json, Section
from blindtune.modes.cluster.migrations import from_1


class Cluster(Section):
    protocol: Literal["witnesses", "starfold"] = "witnesses"
    rank_by: Literal["score", "gap"] = "score"
    gap_family: Literal["unimodal", "gaussian_copula", "independent_marginals", "none"] = "unimodal"
    copies: int | None = Field(None, ge=0, le=999)
    margin: float | None = Field(None, ge=0)
    alpha: float = Field(0.05, gt=0, lt=1)
    sweep_maps: int | None = Field(None, ge=0, le=100)
    rescore_top: int = Field(3, ge=0, le=100)
    rescore_copies: int = Field(1, ge=1, le=100)
    refine: bool = True
    refits: int = Field(6, ge=2, le=1000)
    search_epochs: int = Field(100, ge=11)
    graph_neighbors: int = Field(15, ge=1, le=1000)
    sample_rows: int = Field(5_000, ge=200, le=MAX_ROWS)
    final_rows: int = Field(20_000, ge=200, le=MAX_ROWS)


def _defaults(stated: Json) -> Json:
    protocol = stated.get("cluster.protocol", "starfold" if stated.get("cluster.rank_by") == "gap" else "witnesses")
    own_space = any(key.startswith(("parameters.", "optimize.search_space_path")) for key in stated)
    sampler = stated.get("optimize.sampler", "optuna_tpe" if own_space or protocol == "starfold" else "grid")
    adaptive = sampler == "optuna_tpe"
    return {
        "cluster.protocol": protocol,
        "optimize.sampler": sampler,
        "search.prune": adaptive,
        "search.stop_early": adaptive,
    }


CLUSTER = Mode(
    target="blindtune.modes.cluster.target:ClusterTarget",
    story="blindtune.modes.cluster.report:ClusterStory",
    predictor="blindtune.modes.cluster.predict:apply_study",
    pipeline="blindtune.modes.cluster.public:winning_pipeline",
    sections=(Data, Cluster),
    n_trials=48,
    fold_modes=("subsets",),
    defaults=_defaults,
    paths=("data.path",),
    revisable=("cluster.copies", "cluster.alpha", "cluster.margin"),
    prunes=True,
    starter=("cluster",),
    method=7,
    migrations={1: from_1},
)
