"""The keys that every mode shares, each with its rule and default. docs/config.md explains them."""

from typing import Literal

from pydantic import Field, JsonValue

from blindtune.limits import MAX_FOLDS, MAX_TRIALS
from blindtune.model import Section
from blindtune.registry import MODES
from blindtune.space import Parameter


class Optimize(Section):
    execution_mode: str = next(iter(MODES))
    base_config_path: str | None = None
    workflow_file: str | None = None
    search_space_path: str | None = None
    objective_path: str | None = None
    folds_path: str | None = None
    out_dir: str | None = None
    study_name: str | None = None
    n_trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    max_runs: int | None = Field(None, ge=1, le=MAX_TRIALS)
    sampler: Literal["gp", "gp_pareto", "optuna_tpe", "optuna_pareto", "sobol", "random", "grid", "walk"] = "optuna_tpe"
    seed: int = Field(0, ge=0)
    jobs: int | None = Field(None, ge=1, le=1024)
    trials_in_flight: int = Field(4, ge=1, le=MAX_TRIALS)
    keep_trial_runs: bool = True
    fail_fast: bool = False
    write_best_config: bool = True
    fixed_overrides: dict[str, JsonValue] = {}

    @property
    def models_noise(self) -> bool:
        return self.sampler in ("gp", "gp_pareto")

    @property
    def seeks_front(self) -> bool:
        return self.sampler in ("gp_pareto", "optuna_pareto")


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


class RunFile(Section):
    """The tables that every mode reads. Each mode adds its own."""

    optimize: Optimize = Optimize()
    search: Search = Search()
    walk: Walk = Walk()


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
