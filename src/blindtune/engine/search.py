"""The loop of proposals and trials."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace

from blindtune.contracts import Evaluator, Fits, Sampler, Stop
from blindtune.engine.rules import Rules
from blindtune.errors import FitFailed
from blindtune.model import Measurement, Params, Trial


class Search:
    def __init__(
        self,
        sampler: Sampler,
        evaluator: Evaluator,
        fits: Fits,
        on_failure: Callable[[Trial, str], None] = lambda trial, detail: None,
    ) -> None:
        self._sampler, self._evaluator, self._fits, self._on_failure = sampler, evaluator, fits, on_failure
        self._objective = sampler.target.objective
        self._rules = Rules(sampler.run, self._objective)
        self._pending: deque[asyncio.Task[Trial]] = deque()
        self._early: dict[int, Trial] = {}
        self.trials: list[Trial] = []
        """Trials 0, 1, ... without a hole."""
        self.stop_reason = "n_trials"
        self.points: dict[int, Params] = {}
        """Every proposal. Those that are here before the run stand, whatever the sampler and the rules now say."""
        self.run_budget: int | None = None
        self.kept: dict[int, Trial] = {}
        """Trials that stand as they are, and are not evaluated."""

    @property
    def finished(self) -> list[Trial]:
        """Every finished trial, even those that overtook an earlier one."""
        return self.trials + [self._early[trial_id] for trial_id in sorted(self._early)]

    async def run(self, n_trials: int, window: Callable[[], int]) -> None:
        """`window` gives the most trials to keep open. It bounds memory, and never changes a result."""
        for trial_id in range(n_trials):
            needed = max(self._sampler.needs(trial_id), self._rules.needs(trial_id))
            if not await self._collect(max(needed, trial_id + 1 - window())):
                return
            if trial_id and trial_id not in self.points and not self._affords(len(self._pending) + 1):
                # Open trials may cost less than feared. Waiting for them keeps the answer free of their timing.
                if not await self._collect(trial_id):
                    return
                if not self._affords(1):
                    self.stop_reason = "max_runs"
                    break
            seen = self.trials[:needed]
            point = self._propose(trial_id, seen)
            if isinstance(point, Stop):
                self.stop_reason = point.reason
                break
            self.points[trial_id] = point
            threshold, rivals = self._rules.prune_threshold(trial_id, seen), self._rules.rivals(trial_id, seen)
            self._pending.append(asyncio.create_task(self._start(trial_id, point, threshold, rivals)))
            await asyncio.sleep(0)
        if self.stop_reason == "n_trials" and n_trials == self._sampler.natural_length():
            self.stop_reason = "space_exhausted"
        if await self._collect(n_trials):
            revived = [trial for n, trial in enumerate(self._rules.promising(self.trials), 1) if self._affords(n)]
            for trial in await asyncio.gather(*map(self._complete, revived)):
                self.trials[trial.trial_id] = trial

    async def measure_again(self, trial_id: int, measuring: Awaitable[Measurement]) -> None:
        first = self.trials[trial_id]
        self.trials[trial_id] = await self._complete(Trial(trial_id, first.point, first.params, "failed"), measuring)

    def add_sweep(self, point: Params, measurement: Measurement) -> None:
        blank = Trial(len(self.trials), point, self._sampler.space.resolve(point), "failed", stage="sweep")
        self.trials.append(self._measured(blank, measurement))

    def _affords(self, more: int) -> bool:
        return self.run_budget is None or self._sampler.target.affords(self.trials, more, self.run_budget)

    def _propose(self, trial_id: int, seen: list[Trial]) -> Params | Stop:
        if trial_id == 0:
            return self._sampler.target.defaults
        if trial_id in self.points:
            self._sampler.recall(self.points[trial_id], seen[: self._sampler.needs(trial_id)])
            return self.points[trial_id]
        if self._rules.has_stalled(trial_id, seen):
            return Stop("no_improvement")
        return self._sampler.propose(trial_id, seen[: self._sampler.needs(trial_id)])

    async def _collect(self, count: int) -> bool:
        """Wait until the first `count` trials are finished. False if their failures end the search."""
        while self._pending and (len(self.trials) < count or self._pending[0].done()):
            trial = await self._pending.popleft()
            self.trials.append(self._early.pop(trial.trial_id))
            if reason := self._rules.failure_stop(self.trials):
                self.stop_reason = reason
                for task in self._pending:
                    task.cancel()
                self._early.clear()
                return False
        return True

    async def _start(self, trial_id: int, point: Params, threshold: float | None, rivals: list[Trial]) -> Trial:
        if trial_id in self.kept:
            return self._early.setdefault(trial_id, self.kept[trial_id])
        trial, stopped = Trial(trial_id, point, self._sampler.space.resolve(point), "pruned"), None
        try:
            if self._sampler.run.search.prune:
                trial = replace(trial, preview=await self._evaluator.preview(self._fits, trial.params))
                stopped = await self._evaluator.race(self._fits, trial_id, trial.params, rivals)
        except FitFailed as failure:
            trial = self._failed(trial, failure)
        else:
            sign = self._objective.sign
            if stopped:
                trial = replace(trial, preview=stopped.score, extra=stopped.extra)
            elif threshold is None or trial.preview is None or sign * trial.preview >= sign * threshold:
                trial = await self._complete(trial)
        self._early[trial_id] = trial
        return trial

    async def _complete(self, trial: Trial, measuring: Awaitable[Measurement] | None = None) -> Trial:
        try:
            measurement = await (measuring or self._evaluator.evaluate(self._fits, trial.trial_id, trial.params))
            if not math.isfinite(measurement.score):
                raise FitFailed("the score is not a finite number")
        except FitFailed as failure:
            return self._failed(trial, failure)
        return self._measured(trial, measurement)

    def _measured(self, trial: Trial, measurement: Measurement) -> Trial:
        feasible = math.isfinite(measurement.score) and self._objective.violation(measurement.metrics) == 0
        return replace(trial, status="ok", feasible=feasible, **vars(measurement))

    def _failed(self, trial: Trial, failure: FitFailed) -> Trial:
        trial = replace(trial, status="failed", error=failure.reason)
        self._on_failure(trial, failure.detail)
        return trial
