"""Choosing the winner by the model's estimate, and running a trial again only where that could change the choice."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from blindtune.contracts import Fits, Searched
from blindtune.metrics.front import ERROR, ESTIMATE
from blindtune.model import Json, Metrics, Trial
from blindtune.modes.pipeline.scoring import Scorer, runs_of
from blindtune.space import Space
from blindtune.surrogate.acquisition import expected_excess
from blindtune.surrogate.beliefs import Beliefs, Learner, one_thread
from blindtune.surrogate.process import Process

CONTENDERS = 20
LIKELY = 0.75
"""The chance of meeting the constraints that puts a trial ahead of all that lack it."""
WORTH_A_RUN = 0.003
"""The least gain to be expected from a rival, in standard deviations of all scores."""


class Chooser:
    """The best score seen is mostly the luckiest. The model's estimate also draws on a trial's neighbours."""

    def __init__(self, scorer: Scorer, space: Space) -> None:
        self._scorer, self._objective = scorer, scorer.objective
        self._learner = Learner(space, scorer.objective, runs_of)

    async def choose(self, fits: Fits, search: Searched, runs: int) -> Trial | None:
        """Spend at most `runs` on the leaders, and give the best. None if they all turn out unusable."""
        while True:
            with one_thread():
                ranked, rival = self._standings(search.trials)
            if not (trial := self._next_to_repeat(ranked, rival, runs)):
                # Trial 0 has had all its runs from the start, which must not put it ahead of a better trial.
                ahead = takewhile(lambda trial: trial.trial_id != 0, ranked)
                return next(filter(self._scorer.is_complete, ahead), ranked[0] if ranked else None)
            runs -= self._scorer.runs_to_repeat(trial)
            await search.measure_again(trial.trial_id, self._scorer.repeat(fits, trial))

    def _next_to_repeat(self, ranked: Sequence[Trial], rival: Trial | None, runs: int) -> Trial | None:
        """The leader, until it has run on every fold. Then whichever of it and its rival has had fewer runs."""
        if ranked and not self._scorer.is_complete(ranked[0]):
            wanted = [ranked[0]]
        else:
            wanted = sorted([ranked[0], rival], key=lambda trial: len(runs_of(trial))) if rival else []
        return next((trial for trial in wanted if 0 < self._scorer.runs_to_repeat(trial) <= runs), None)

    def _standings(self, trials: Sequence[Trial]) -> tuple[list[Trial], Trial | None]:
        """The usable trials, best first, and the one that the leader has most to fear from."""
        usable = self._objective.ranked(trials)
        if len(usable) < 2 or not self._learner.cube.names or self._is_exact(trials):
            return usable, None
        beliefs, positions = Beliefs(self._learner, trials, refit=True), self._learner.positions(usable)
        is_doubtful = beliefs.log_chance_usable(positions) < np.log(LIKELY)
        tiers = is_doubtful + 2 * np.array([beliefs.is_below_cliff(trial) for trial in usable])
        order = np.lexsort([-beliefs.score.predict(positions)[0], tiers])
        others = [n for n in order[1:CONTENDERS] if tiers[n] == tiers[order[0]]]
        threats = expected_excess(*beliefs.score.differences(positions[others], positions[order[0]]))
        rival = usable[others[threats.argmax()]] if threats.max(initial=0) > WORTH_A_RUN else None
        return [usable[n] for n in order], rival

    def _is_exact(self, trials: Sequence[Trial], metric: str | None = None) -> bool:
        """Whether some trials ran more than once, and the score or this metric never moved. Then no model is needed."""

        def value(metrics: Metrics) -> float:
            return metrics[metric] if metric else self._objective.score(metrics)

        repeated = [runs for trial in trials if trial.status == "ok" and len(runs := runs_of(trial)) > 1]
        return bool(repeated) and all(len(set(map(value, runs.values()))) == 1 for runs in repeated)

    def with_estimates(self, trials: Sequence[Trial]) -> list[Trial]:
        """The same trials, with an estimate and its standard error for the score and for each metric that it weighs."""
        done = [trial for trial in trials if trial.status == "ok"]
        if len(done) < 2 or not self._learner.cube.names:
            return list(trials)
        found: dict[int, Json] = {trial.trial_id: {} for trial in trials}
        beliefs = Beliefs(self._learner, trials, refit=True)
        with one_thread():
            for metric in (None, *self._objective.directions):
                estimates = self._estimate(beliefs, done, metric)
                for trial, (value, error) in zip(done, estimates, strict=True):
                    found[trial.trial_id] |= {
                        ESTIMATE.format(metric or "score"): value,
                        ERROR.format(metric or "score"): error,
                    }
        return [replace(trial, extra=trial.extra | found[trial.trial_id]) for trial in trials]

    def _estimate(self, beliefs: Beliefs, done: Sequence[Trial], metric: str | None) -> list[tuple[float, float]]:
        """Of the metric, or else of the score."""
        if self._is_exact(done, metric):
            return [(trial.metrics[metric] if metric else trial.score or 0.0, 0.0) for trial in done]
        positions, sign = (
            self._learner.positions(done),
            self._objective.directions.get(metric or "", self._objective.sign),
        )
        if metric:
            return _estimates(beliefs.metric(metric, sign), positions, sign)
        above, below = (_estimates(process, positions, sign) for process in (beliefs.score, beliefs.score_of_all_runs))
        return [below[n] if beliefs.is_below_cliff(trial) else above[n] for n, trial in enumerate(done)]

    def least_telling_first(self, trials: Sequence[Trial]) -> list[str]:
        """The settings, from the one along which the score seems to change least."""
        with one_thread():
            lengths = Beliefs(self._learner, trials, refit=True).score.kernel.lengths
        return [self._learner.cube.names[n] for n in np.argsort(-lengths, kind="stable")]


def _estimates(process: Process, positions: np.ndarray, sign: int) -> list[tuple[float, float]]:
    mean, deviation = process.predict(positions)
    low, middle, high = (process.scale.backward(mean + step * deviation) for step in (-1, 0, 1))
    return [
        (float(f"{value:.6g}"), float(f"{error:.3g}"))
        for value, error in zip(sign * middle, (high - low) / 2, strict=True)
    ]
