"""The keys of `[cluster]`, and the mode's entry."""

import re
from typing import Literal

from pydantic import Field, field_validator

from blindtune.config.mode import Mode
from blindtune.features.spec import Data
from blindtune.limits import MAX_ROWS
from blindtune.model import Json, Section
from blindtune.modes.cluster.migrations.findings import from_1, from_2

MOST_GROUPS = 500


class Cluster(Section):
    groups: int | str | None = None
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

    @field_validator("groups")
    @classmethod
    def _is_a_range(cls, groups: int | str | None) -> int | str | None:
        if groups is None:
            return None
        fewest, most = _range(groups)
        if not 2 <= fewest <= most <= MOST_GROUPS:
            raise ValueError(f"it must be a number from 2 to {MOST_GROUPS}, or a range such as 5-8, but is {groups!r}")
        return fewest if fewest == most else f"{fewest}-{most}"

    @property
    def group_range(self) -> tuple[int, int] | None:
        return None if self.groups is None else _range(self.groups)

    def allows(self, n_groups: int) -> bool:
        return self.group_range is None or self.group_range[0] <= n_groups <= self.group_range[1]


def _range(groups: int | str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9}))?\s*", str(groups))
    return (int(match[1]), int(match[2] or match[1])) if match else (0, 0)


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
    story="blindtune.modes.cluster.report.story:ClusterStory",
    predictor="blindtune.modes.cluster.applying:apply_study",
    reader="blindtune.modes.cluster.applying:model_input",
    pipeline="blindtune.modes.cluster.public:winning_pipeline",
    sections=(Data, Cluster),
    n_trials=48,
    fold_modes=("subsets",),
    defaults=_defaults,
    paths=("data.path", "data.hints_path"),
    revisable=("cluster.copies", "cluster.alpha", "cluster.margin", "cluster.groups", "data.hints"),
    has_default_objective=True,
    prunes=True,
    starter=("cluster",),
    method=9,
    migrations={1: from_1, 2: from_2},
)
