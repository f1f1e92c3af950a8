"""The values that pass between the engine, the targets and the reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

Params = dict[str, Any]
Metrics = dict[str, float]


@dataclass(frozen=True)
class Measurement:
    """What a target found for one setting."""

    score: float
    metrics: Metrics
    fold_summaries: list[dict[str, Any]] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """One row of trials.csv.

    `point` is where the sampler stood and `params` what the target was given; they differ where a
    parameter is a share of another. `extra` holds whatever is not one number.
    """

    trial_id: int
    point: Params
    params: Params
    status: Literal["ok", "pruned", "failed"]
    stage: Literal["search", "sweep"] = "search"
    score: float | None = None
    preview: float | None = None
    feasible: bool = False
    error: str | None = None
    metrics: Metrics = field(default_factory=dict)
    fold_summaries: list[dict[str, Any]] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def usable(self) -> bool:
        return self.status == "ok" and self.feasible


@dataclass
class Record:
    """All that is known of a study: enough to report on it, and to resume it."""

    origin: dict[str, Any]
    fingerprint: dict[str, Any]
    study_name: str
    mode: str
    settings: dict[str, Any]
    space: dict[str, Any]
    objective: dict[str, Any]
    directions: dict[str, int]
    front_metrics: list[str]
    notes: list[str]
    versions: dict[str, str]
    status: Literal["complete", "partial"] = "partial"
    stop_reason: str = "running"
    trials: list[Trial] = field(default_factory=list)
    best_trial_id: int | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)

    @property
    def n_searched(self) -> int:
        """The trials that `n_trials` counts: sweeps are left out."""
        return sum(trial.stage == "search" for trial in self.trials)

    @property
    def best(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.trial_id == self.best_trial_id), None)
