"""What `_state/study.json` holds. A change of its shape needs a step in `migrations.py`."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar

from blindtune.config.schema import Optimize
from blindtune.model import Json, Params, Section, Trial
from blindtune.objective import Objective
from blindtune.space import Parameter
from blindtune.store.written import Written

S = TypeVar("S", bound=Section)
BothWays = tuple[str, str]
"""A path as seen from the study folder, and as it was on the machine that began the study."""


@dataclass(frozen=True)
class Origin:
    """What was asked for, from which `resume` asks again."""

    run_file: BothWays | None
    base: BothWays
    paths: dict[str, BothWays]
    settings: Json
    parts: Json
    as_read: Json
    given: bool
    """Whether the table was handed over in memory, and so lies in the study folder."""


@dataclass(frozen=True)
class Fingerprint:
    """All that the results depend on."""

    facts: Json
    """The resolved config by dotted key, and the libraries' versions."""
    inputs: Json
    """Digests of what the study reads."""
    method: int
    """The mode's `method` when the study began."""


@dataclass(frozen=True)
class Revisions:
    edits: list[Json] = field(default_factory=list)
    """As in edits.toml."""
    answer: str = ""
    """A digest of the search's own answer, to which their numbers refer."""


@dataclass
class Record:
    """All that is known of a study: enough to report on it, and to resume it."""

    origin: Origin
    fingerprint: Fingerprint
    study_name: str
    mode: str
    settings: Json
    space: dict[str, Parameter]
    objective: Objective
    directions: dict[str, int]
    front_metrics: list[str]
    notes: list[str]
    versions: dict[str, str]
    status: Literal["complete", "partial"] = "partial"
    stop_reason: str = "running"
    trials: list[Trial] = field(default_factory=list)
    best_trial_id: int | None = None
    summary: Json = field(default_factory=dict)
    winner: Json = field(default_factory=dict)
    """What joins the winner's own keys in best_trial.json."""
    findings: Json = field(default_factory=dict)
    """The mode's `Findings`, as JSON."""
    files: dict[str, Written] = field(default_factory=dict)
    open_points: dict[int, Params] = field(default_factory=dict)
    """The points of the trials that were proposed and are not among `trials`."""
    retries: int = 0
    """How often the failed fits were to run again. A stored failure from before the last time does not count."""
    kept: list[Trial] = field(default_factory=list)
    """The trials that had not failed by then. They stand, though other results might have pruned them."""
    steering: str = ""
    """The target's."""
    revisions: Revisions = field(default_factory=Revisions)
    closing_runs: int = 0
    """The runs of a program that were made after the search."""
    spent_runs: int = 0
    """The closing runs from before the study was extended, which its budget has to cover too."""

    def section(self, kind: type[S]) -> S:
        return kind.model_validate(self.settings[kind.key()])

    @property
    def n_trials(self) -> int:
        """The total that was asked for."""
        return self.section(Optimize).n_trials or 0

    @property
    def max_runs(self) -> int | None:
        return self.section(Optimize).max_runs

    @property
    def run_budget(self) -> int | None:
        return self.max_runs and max(1, self.max_runs - self.spent_runs)

    @property
    def searched(self) -> list[Trial]:
        """The trials that `n_trials` counts: sweeps are left out."""
        return [trial for trial in self.trials if trial.stage == "search"]

    @property
    def n_searched(self) -> int:
        return len(self.searched)

    @property
    def points(self) -> dict[int, Params]:
        return self.open_points | {trial.trial_id: trial.point for trial in self.searched}

    @property
    def best(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.trial_id == self.best_trial_id), None)
