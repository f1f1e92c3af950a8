"""When to prune a trial, complete a pruned one, or end the search."""

from collections.abc import Sequence
from statistics import median

from blindtune.config.schema import RunFile
from blindtune.model import Trial
from blindtune.objective import Objective


class Rules:
    """Each rule sees the trials up to `trials_in_flight` back, so the number of workers changes nothing."""

    def __init__(self, run: RunFile, objective: Objective) -> None:
        self._search, self._optimize, self._objective = run.search, run.optimize, objective

    def needs(self, trial_id: int) -> int:
        if self._may_prune(trial_id) or self._may_stop(trial_id):
            return max(0, trial_id + 1 - self._optimize.trials_in_flight)
        return 0

    def _may_prune(self, trial_id: int) -> bool:
        return self._search.prune and trial_id >= self._search.prune_from

    def _may_stop(self, trial_id: int) -> bool:
        return self._search.stop_early and trial_id >= self._search.stop_from

    def prune_threshold(self, trial_id: int, seen: Sequence[Trial]) -> float | None:
        if not self._may_prune(trial_id):
            return None
        previews = [trial.preview for trial in seen if trial.preview is not None]
        return median(previews) if previews else None

    def rivals(self, trial_id: int, seen: Sequence[Trial]) -> list[Trial]:
        """The finished trials that this one races against, best first."""
        return self._objective.ranked(seen) if self._may_prune(trial_id) else []

    def has_stalled(self, trial_id: int, seen: Sequence[Trial]) -> bool:
        if not self._may_stop(trial_id):
            return False
        now, before = self._best(seen), self._best(seen[: -self._search.stop_window])
        return now is not None and before is not None and now - before < self._search.stop_improvement

    def promising(self, trials: Sequence[Trial]) -> list[Trial]:
        """The pruned trials to complete: those whose preview beats the best finished score."""
        best, sign = self._best(trials), self._objective.sign
        pruned = [(sign * t.preview, t) for t in trials if t.status == "pruned" and t.preview is not None]
        pruned.sort(key=lambda pair: -pair[0])
        return [trial for value, trial in pruned if best is None or value > best][: self._search.revive]

    def failure_stop(self, finished: Sequence[Trial]) -> str | None:
        """The reason to give up, given the trials up to one that has just finished."""
        if self._optimize.fail_fast and finished[-1].status == "failed":
            return "fail_fast"
        if len(finished) == self._search.give_up_after and all(t.status == "failed" for t in finished):
            return "first_trials_failed"
        return None

    def _best(self, trials: Sequence[Trial]) -> float | None:
        scores = (trial.score for trial in trials if trial.usable and trial.score is not None)
        return max((self._objective.sign * score for score in scores), default=None)
