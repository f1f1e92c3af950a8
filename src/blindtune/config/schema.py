"""Every key of the run file and the fold file, with its rule and default. docs/config.md explains them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from blindtune.limits import MAX_FOLDS, MAX_ROWS, MAX_TRIALS
from blindtune.space import Parameter

Mode = Literal["cluster", "embedding", "pipeline", "workflow"]
Family = Literal["unimodal", "gaussian_copula", "independent_marginals", "none"]
Metric = Literal[
    "euclidean", "manhattan", "chebyshev", "cosine", "correlation", "canberra", "braycurtis", "hamming",
    "jaccard",
]  # fmt: skip


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Optimize(Section):
    execution_mode: Mode = "cluster"
    base_config_path: str | None = None
    workflow_file: str | None = None
    search_space_path: str | None = None
    objective_path: str | None = None
    folds_path: str | None = None
    out_dir: str | None = None
    study_name: str | None = None
    n_trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    sampler: Literal["optuna_tpe", "optuna_pareto", "sobol", "random", "grid", "walk"] = "optuna_tpe"
    seed: int = Field(0, ge=0)
    jobs: int | None = Field(None, ge=1, le=1024)
    trials_in_flight: int = Field(4, ge=1, le=MAX_TRIALS)
    keep_trial_runs: bool = True
    fail_fast: bool = False
    write_best_config: bool = True
    fixed_overrides: dict[str, JsonValue] = {}


class Search(Section):
    sobol_trials: int = Field(16, ge=0)
    grid_points: int = Field(3, ge=2, le=1000)
    prune: bool = False
    prune_from: int = Field(17, ge=1)
    revive: int = Field(3, ge=0)
    stop_early: bool = False
    stop_from: int = Field(33, ge=1)
    stop_window: int = Field(16, ge=1)
    stop_improvement: float = Field(0.01, ge=0)
    give_up_after: int = Field(5, ge=1)


class Axis(Section):
    step: float | None = Field(None, gt=0)
    resolution: int = Field(2, ge=2, le=101)


class Walk(Section):
    start: dict[str, JsonValue] = {}
    axes: dict[str, Axis] = {}
    max_rounds: int = Field(100, ge=1)
    min_improvement: float = Field(0.0, ge=0)


class Reading(Section):
    """How to read a table whose form cannot be told from the file."""

    header: bool | None = None
    delimiter: str | None = Field(None, pattern=r"^[\t !#-~]$")
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    obsm: str | None = None

    def form(self) -> dict[str, Any]:
        return self.model_dump(include=set(Reading.model_fields))


class Data(Reading):
    path: str | None = None
    example: Literal["digits", "iris", "wine"] | None = None
    id: str | None = None
    label: str | None = None
    columns: list[str] = []
    exclude: list[str] = []
    scaling: Literal["standard", "robust", "none"] | None = None
    metric: Metric = "euclidean"
    missing: Literal["drop", "median", "error"] = "drop"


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


class Embedding(Section):
    criterion: Literal[
        "multi_objective", "neighborhood_preservation", "stability", "cluster_structure", "trustworthiness",
        "continuity",
    ] = "multi_objective"  # fmt: skip
    neighborhood_size: int = Field(15, ge=1, le=1000)
    use_labels: bool = False
    cluster_during_search: bool = False
    min_cluster_size: int = Field(15, ge=2)
    epochs: int = Field(200, ge=11)
    sample_rows: int = Field(20_000, ge=200, le=MAX_ROWS)
    metric_rows: int = Field(3_000, ge=100)


class Columns(Section):
    """What a QC table calls its columns. The defaults are PQC's."""

    time: str | None = None
    backend: str | None = None
    id: str | None = None
    residual: str | None = None
    sigma: str | None = None
    scale: float = Field(1.0, gt=0)
    bad: list[str] = []
    event_ids: list[str] = []
    event_flags: list[str] = []


class Pipeline(Reading):
    command: list[str] | None = Field(None, min_length=1)
    data: str | None = None
    timeout_s: float | None = Field(None, gt=0, le=1e7)
    probe: bool = True
    flags: dict[str, str | dict[Literal["true", "false"], str]] = {}
    columns: Columns = Columns()


class RunFile(Section):
    optimize: Optimize = Optimize()
    search: Search = Search()
    walk: Walk = Walk()
    data: Data = Data()
    cluster: Cluster = Cluster()
    embedding: Embedding = Embedding()
    pipeline: Pipeline = Pipeline()


class Folds(Section):
    mode: Literal["none", "subsets", "repeats", "time_blocks", "backend_holdout"] = "none"
    n_splits: int = Field(3, ge=1, le=MAX_FOLDS)
    fraction: float = Field(0.8, gt=0, lt=1)
    time_col: str = "mjd"
    backend_col: str = "sys"
    rerun_mode: Literal["held_in"] = "held_in"


class FoldFile(Section):
    folds: Folds


class SpaceFile(Section):
    parameters: dict[str, Parameter] = Field(min_length=1, max_length=1000)


PIPELINE_DEFAULTS = {"sampler": "random", "seed": 12345, "jobs": 1}
OPTIMIZE_DEFAULTS: dict[str, dict[str, Any]] = {
    "cluster": {},
    "embedding": {"sampler": "grid"},
    "pipeline": PIPELINE_DEFAULTS,
    "workflow": PIPELINE_DEFAULTS,
}
DEFAULT_TRIALS = {"cluster": 48, "embedding": 48, "pipeline": 20, "workflow": 20}
FOLD_MODES = {
    "cluster": ("subsets",),
    "embedding": ("repeats", "none"),
    "pipeline": ("none", "time_blocks", "backend_holdout", "subsets", "repeats"),
    "workflow": ("none", "time_blocks", "backend_holdout", "subsets", "repeats"),
}
"""The fold modes that have a meaning in each execution mode; the first is the default."""
SECTIONS = {
    "cluster": ("data", "cluster"),
    "embedding": ("data", "embedding"),
    "pipeline": ("pipeline",),
    "workflow": ("pipeline",),
}
