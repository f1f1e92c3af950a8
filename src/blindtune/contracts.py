"""What the engine, the samplers and the targets expect of each other."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

from blindtune.config.schema import RunFile
from blindtune.errors import FitFailed
from blindtune.model import Json, Measurement, Metrics, Params, Trial, Value
from blindtune.objective import Objective
from blindtune.space import Space, identity
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record, Revisions
from blindtune.workers.local import Task

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
P = ParamSpec("P")


class Workers(Protocol):
    @property
    def capacity(self) -> int: ...
    def submit(self, task: Task, *arguments: Any) -> Future[Any]: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Status:
    phase: str
    trials: int
    best_score: float | None
    fraction: float
    seconds_left: float | None
    runs: tuple[int, int] | None = None
    """Of a program: those that are done, and the most that there will be."""


class Progress:
    """Hears how a study is going. This one says nothing."""

    def say(self, message: str) -> None:
        """Something that the user should read."""

    def failed(self, message: str) -> None:
        """Why a trial failed."""

    def update(self, status: Status) -> None:
        """Where the study stands now."""


@dataclass(frozen=True)
class Given:
    """What a target is handed besides its config."""

    data: Any = None
    """A table in memory."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Further columns for it, by name: its labels, its hints and its batches."""
    clusterer: Any = None
    """A scikit-learn clusterer to tune."""
    revisions: Revisions | None = None
    """A person's edits of the answer. None takes those of the study that is being continued."""
    study_name: str = ""
    function: bytes | None = None
    """A function to tune, pickled."""
    earlier: StudyFolder | None = None
    """The folder of the study that is being continued, which holds what `keep_inputs` wrote."""
    progress: Progress = field(default_factory=Progress)
    dry: bool = False
    """Whether the study is only checked, so that slow preparation can be skipped."""


class Fits(Protocol):
    """Runs tasks in workers, each at most once in the life of a study folder.

    A task is a pure function of the target's `context` and its own arguments, which returns a `Value`.
    """

    async def fit(self, task: Callable[Concatenate[Any, P], T], *arguments: P.args, **_: P.kwargs) -> T:
        """A fit, which counts towards the plan. Raises FitFailed."""

    async def compute(self, task: Callable[Concatenate[Any, P], T], *arguments: P.args, **_: P.kwargs) -> T:
        """Lighter work, such as measuring across fits. Raises FitFailed."""

    def key(self, task: Task, *arguments: Any) -> str:
        """The name under which the result is stored."""


async def all_in_order(work: Iterable[Awaitable[T]]) -> list[T]:
    """Await all at once. Of several failures the first in order is raised, not the first in time."""
    results = await asyncio.gather(*work, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, FitFailed))
    return [result for result in results if not isinstance(result, BaseException)]


class Evaluator(ABC):
    @abstractmethod
    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        """Measure one setting. Raises FitFailed."""

    async def preview(self, fits: Fits, params: Params) -> float | None:
        """A cheaper, rougher score to prune on, where there is one."""
        return None

    async def race(self, fits: Fits, trial_id: int, params: Params, ranked: Sequence[Trial]) -> Measurement | None:
        """Measure a setting step by step. If it will not beat the best of `ranked`, stop and give a rough score."""
        return None


class Searched(Protocol):
    """A finished search."""

    trials: list[Trial]

    async def measure_again(self, trial_id: int, measuring: Awaitable[Measurement]) -> None:
        """Put a closer look at a trial in the place of the first. If that fails, so has the trial."""

    def add_sweep(self, point: Params, measurement: Measurement) -> None: ...


class Session(Protocol):
    """What the engine lends a target while it concludes."""

    @property
    def fits(self) -> Fits: ...
    @property
    def run_budget(self) -> int | None:
        """The most runs of a program that the search and the conclusion may make together."""

    @property
    def spent_runs(self) -> int:
        """Those of conclusions from before the study was extended. The budget is what they have left."""

    @property
    def runs_done(self) -> int: ...
    def begin(self, phase: str) -> None: ...
    async def search_again(self, evaluator: Evaluator) -> Searched:
        """Search something else in the same way, adding no rows to the study."""


@dataclass(frozen=True)
class Outcome:
    """The end of a study. `tables`, `values` and `texts` become files, under their paths in the study folder.

    One that takes long to make, and that no figure needs, comes as a function. It is made while the figures are drawn.
    """

    best_trial_id: int
    findings: Value
    """What the mode's report tells."""
    summary: Json = field(default_factory=dict)
    """Joins summary.json."""
    winner: Json = field(default_factory=dict)
    """Joins best_trial.json."""
    tables: Mapping[str, "pa.Table | Callable[[], pa.Table]"] = field(default_factory=dict)
    values: Mapping[str, Value | Callable[[], Value]] = field(default_factory=dict)
    texts: Mapping[str, str | Callable[[], str]] = field(default_factory=dict)
    revisions: Revisions = field(default_factory=Revisions)
    """Those that the results obey."""


class Target(Evaluator):
    """Something to tune. Building one checks its inputs, and neither fits nor writes anything."""

    space: Space
    objective: Objective
    defaults: Params
    """The point of trial 0."""
    directions: dict[str, int]
    """+1 or -1 for each metric that has a better direction."""
    fits_per_trial: int
    notes: list[str]
    """What the user should know before the first fit. The report repeats it."""
    inputs: Json
    """Digests of what the study reads, under the names by which a refused resume reports them."""
    libraries: Sequence[str]
    context: object
    """The first argument of every task. Each worker receives it once."""
    environment: Mapping[str, str]
    swept: Sequence[str] = ()
    """Settings that `conclude` tries on every trial's fits. A grid leaves them at their defaults."""
    fewest_runs: int | None = None
    """Where a fit is a run of the user's program: the least that `optimize.max_runs` may be."""
    sweeps: bool = False
    """Whether `conclude` adds trials, which may meet constraints that the sampler's did not."""
    steering: str = ""
    """A digest of what it reads for the conclusion alone. When that changes, a study concludes again."""
    summary_keys: Sequence[str] = ()
    """What `conclude` adds to summary.json. They are null until then."""

    @staticmethod
    def preload() -> None:
        """Import or compile what the tasks need. It runs once, without any data, in the process that forks workers."""
        return

    @property
    def front_metrics(self) -> list[str]:
        return list(self.objective.directions)

    def planned_fits(self, n_trials: int) -> int:
        return n_trials * self.fits_per_trial

    def affords(self, finished: Sequence[Trial], more: int, run_budget: int) -> bool:
        """Whether the budget is sure to cover these trials, that many more, and the conclusion."""
        return True

    def runs_of(self, trial: Trial) -> Mapping[str, Metrics]:
        """A finished trial's metrics in each of its runs, by fold or seed, for a sampler that models the noise."""
        return {"": trial.metrics}

    def changed_inputs(self, stored: Record, folder: StudyFolder) -> list[str]:
        """How what this target reads differs from what the stored study read, in words."""
        return [f"{key} changed" for key, value in stored.fingerprint.inputs.items() if self.inputs.get(key) != value]

    def explain_inputs(self) -> list[str]:
        """Lines that a dry run adds to the notes."""
        return []

    def keep_inputs(self, folder: StudyFolder) -> None:
        """Write what `resume` could not get again, or only slowly."""
        return

    async def prepare(self, progress: Progress) -> None:
        """Work that comes before the first trial."""
        return

    def delay(self) -> str | None:
        """What the first trial has to wait for, as the name of a phase."""
        return None

    @abstractmethod
    async def conclude(self, session: Session, search: Searched) -> Outcome | None:
        """Choose the winner among trials of which at least one is usable. None if a closer look leaves none."""


Predictor = Callable[[StudyFolder, Record, Any, Json], "pa.Table"]
"""Places the rows of a table, given as a path or in memory and read with these `data.` keys, into a finished study."""
PipelineMaker = Callable[[StudyFolder, Record, Sequence[str], int], Any]
"""Gives a finished study's winner as a scikit-learn pipeline, for a table with these columns and under this seed."""


@dataclass(frozen=True)
class Stop:
    reason: str


class Sampler(ABC):
    """Proposes trials 1, 2, ... in order, from the seed and the finished trials alone."""

    default_max_runs: int | None = None
    """The budget of a program's study that names neither its trials nor its runs."""

    def __init__(self, target: Target, run: RunFile) -> None:
        self.target, self.run = target, run
        self.space, self.seed = target.space, run.optimize.seed
        self._tried: set[str] = set()
        self.claim(target.defaults)

    def is_new(self, point: Params) -> bool:
        return identity(self.space.resolve(point)) not in self._tried

    def claim(self, point: Params) -> bool:
        """Reserve a point; False if its settings were proposed before."""
        new = self.is_new(point)
        self._tried.add(identity(self.space.resolve(point)))
        return new

    def recall(self, point: Params, finished: Sequence[Trial]) -> None:
        """In place of `propose`: an earlier run chose the next trial's point, perhaps from other results."""
        self.claim(point)

    def natural_length(self) -> int | None:
        """The number of trials to allow when the user names none, if the sampler ends by itself."""
        return None

    def needs(self, trial_id: int) -> int:
        """How many of the first trials must be finished before this one is proposed."""
        return 0

    @abstractmethod
    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        """A point that `claim` has accepted, or the reason to stop."""
