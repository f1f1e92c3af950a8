"""One study from its first trial to its outcome, with its record kept current on the way."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module

from blindtune.config.schema import Optimize
from blindtune.contracts import Evaluator, Outcome, Progress, Sampler, Status, Target, Workers
from blindtune.engine.runner import Runner
from blindtune.engine.search import Search
from blindtune.errors import FitFailed, StudyFailed
from blindtune.model import Trial
from blindtune.store.fits import FitStore
from blindtune.store.record import Record

TICK_SECONDS = 0.25
PUBLISH_SECONDS = 2.0
ROUNDS = 4
"""The fewest times that a sampler which learns should get to propose all the trials in flight."""


class Engine:
    def __init__(
        self,
        target: Target,
        new_sampler: Callable[[], Sampler],
        record: Record,
        store: FitStore,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self._target, self._new_sampler, self._record = target, new_sampler, record
        self._workers, self._progress = workers, progress
        self._n_trials = record.n_trials
        self._in_flight = record.section(Optimize).trials_in_flight
        self._sampler = new_sampler()
        self._adaptive = self._sampler.run.optimize.sampler.startswith(("optuna", "gp"))
        self._phase = "starting"
        self._said_held_back = False
        self.fits = Runner(store, workers, record.retries)
        self._search = Search(self._sampler, target, self.fits, self._report_failure)
        self._search.points, self._search.kept = record.points, {trial.trial_id: trial for trial in record.kept}
        self.run_budget = self._search.run_budget = record.run_budget
        self.spent_runs = record.spent_runs
        self._runs_in_search: int | None = None

    async def run(
        self, publish: Callable[[Record], None], wanted_later: Sequence[str] = ()
    ) -> tuple[Record, Outcome | None]:
        """The finished record, and the outcome if a trial is usable. `publish` gets partial records.

        The modules that are `wanted_later` are imported while the workers start, or leave a core free. That
        happens in the loop's own thread, as two threads that import the same packages can break each other.
        """
        imports, n_new = map(import_module, wanted_later), 0
        work = asyncio.create_task(self._work())
        published, cost = time.monotonic(), 0.0
        while (await asyncio.wait([work], timeout=TICK_SECONDS))[1]:
            self._show_status()
            has_free_core = not self.fits.n_new or self.fits.n_running < self._workers.capacity
            if has_free_core and n_new == self.fits.n_new:
                next(imports, None)
            n_new = self.fits.n_new
            # While only stored fits are replayed, the files already show at least as much.
            if n_new and time.monotonic() - published > max(PUBLISH_SECONDS, 20 * cost):
                started = time.monotonic()
                publish(self.snapshot("running"))
                published = time.monotonic()
                cost = published - started
        outcome = work.result()
        record = replace(self._with(self._search.trials, self._search.stop_reason), status="complete")
        if outcome:
            found = {key: getattr(outcome, key) for key in ("best_trial_id", "summary", "winner", "revisions")}
            record = replace(record, findings=outcome.findings.model_dump(mode="json"), **found)
        return record, outcome

    def snapshot(self, stop_reason: str) -> Record:
        """The trials of earlier runs stay on show until the replay has passed them."""
        trials = {trial.trial_id: trial for trial in self._record.trials + self._search.finished}
        return self._with([trials[trial_id] for trial_id in sorted(trials)], stop_reason)

    def _with(self, trials: list[Trial], stop_reason: str) -> Record:
        done = {trial.trial_id for trial in trials if trial.stage == "search"}
        points = {trial_id: point for trial_id, point in self._search.points.items() if trial_id not in done}
        ranked = self._target.objective.ranked(trials)
        best = ranked[0].trial_id if ranked else None
        record = replace(self._record, stop_reason=stop_reason, trials=trials, best_trial_id=best, open_points=points)
        if self._target.fewest_runs and self._runs_in_search is not None:
            record.closing_runs = max(record.closing_runs, self.runs_done - self._runs_in_search)
        return record

    @property
    def runs_done(self) -> int:
        return self.spent_runs + self.fits.fits_done

    def begin(self, phase: str) -> None:
        self._phase = phase
        self._show_status()

    async def search_again(self, evaluator: Evaluator) -> Search:
        search = Search(self._new_sampler(), evaluator, self.fits)
        await search.run(self._n_trials, self._window)
        return search

    async def _work(self) -> Outcome | None:
        self._say_if_blind()
        await self._target.prepare(self._progress)
        self.begin("searching")
        await self._search.run(self._n_trials, self._window)
        if not any(trial.usable or (self._target.sweeps and trial.status == "ok") for trial in self._search.trials):
            return None
        self._runs_in_search = self.runs_done
        self.fits.failed.clear()  # the search's failures stand
        try:
            return await self._target.conclude(self, self._search)
        except FitFailed as failure:
            self.fits.forget_failures()
            raise StudyFailed(f"A fit after the search failed: {failure.reason}. {failure.detail}") from None

    def _window(self) -> int:
        return max(self._in_flight, 2 * self._workers.capacity)

    def _show_status(self) -> None:
        record = self.snapshot("running")
        searching = self._phase in ("starting", "searching")
        planned = self._target.planned_fits(self._n_trials if searching else record.n_searched)
        planned = min(planned, self.run_budget or planned)
        left, pace = max(planned - self.fits.fits_done, 0), self.fits.seconds_per_fit()
        best = record.best.score if record.best else None
        fraction = 1 - left / max(planned, 1)
        phase = self._phase if record.trials else self._target.delay() or self._phase
        runs = (self.runs_done, self.runs_done + left) if self._target.fewest_runs else None
        self._progress.update(Status(phase, len(record.trials), best, fraction, pace and pace * left, runs))
        self._say_if_held_back()

    def _say_if_held_back(self) -> None:
        usable, capacity = self._in_flight * self._target.fits_per_trial, self._workers.capacity
        waits = self._adaptive or self._sampler.run.search.prune
        if waits and usable < capacity and not self._said_held_back:
            self._said_held_back = True
            wanted = -(-2 * capacity // self._target.fits_per_trial)
            self._progress.say(
                f"trials_in_flight = {self._in_flight} gives work to only {usable} of {capacity} workers. "
                f"A new study with {wanted} would keep all busy, and needs {ROUNDS * wanted} trials or more."
            )

    def _say_if_blind(self) -> None:
        """The default is left alone: a study too short for it has little use for learning."""
        if self._adaptive and self._in_flight > max(self._n_trials / ROUNDS, Optimize().trials_in_flight):
            self._progress.say(
                f"With trials_in_flight = {self._in_flight} of {self._n_trials} trials, the sampler hardly sees a "
                "result before it proposes, and is little better than random. "
                f"Use --trials {ROUNDS * self._in_flight} or more, or start anew with fewer in flight."
            )

    def _report_failure(self, trial: Trial, detail: str) -> None:
        self._progress.failed(f"Trial {trial.trial_id} failed: {trial.error}\n{detail}".rstrip())
