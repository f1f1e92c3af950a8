"""After the search, the leaders and trial 0 meet again on folds that did not choose them."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, starmap

import numpy as np

from blindtune.config.schema import Folds
from blindtune.contracts import Fits, all_in_order
from blindtune.errors import FitFailed
from blindtune.model import Metrics, Trial
from blindtune.modes.pipeline.findings import Rescore, Verdict
from blindtune.modes.pipeline.folds import DATA_MODES, FINAL, FRESH_MODES, HEAT, TWINS, overlap
from blindtune.modes.pipeline.lead import estimate
from blindtune.modes.pipeline.scoring import Scorer, across_folds, as_full, distinct, fold_metrics

LEADERS = 3


class Rescorer:
    def __init__(self, scorer: Scorer, scheme: Folds, enabled: bool) -> None:
        self._scorer, self._objective, self._scheme, self._enabled = scorer, scorer.objective, scheme, enabled
        self._fresh = enabled and scheme.mode in FRESH_MODES
        self._has_twins = self._fresh and scheme.mode in DATA_MODES
        self.most_runs = (LEADERS * len(HEAT) + 2 * len(FINAL)) * self._fresh + 2 * len(TWINS) * self._has_twins

    async def rescore(self, fits: Fits, trials: Sequence[Trial]) -> Rescore:
        base, ranked = trials[0], self._objective.ranked(trials)
        leaders = distinct(ranked[: ranked.index(base) if base.usable else None])[:LEADERS]
        n_rivals = sum(trial.status != "failed" for trial in trials[1:])
        if not leaders:
            return Rescore(verdict="no_better") if n_rivals else Rescore(doubt="no other setting gave a score")
        best = leaders[0]
        if doubt := self._why_untested(base):
            return Rescore(challenger=best.trial_id, doubt=doubt)
        try:
            best = await self._heat(fits, leaders) if self._fresh and len(leaders) > 1 else best
            found = await self._final(fits, best, base, [FINAL], n_rivals)
            # Without twins all noise is put down to the rows, which is the cautious reading.
            if self._has_twins and found.lead and found.verdict != "better":
                return await self._final(fits, best, base, [FINAL, TWINS], n_rivals)
        except FitFailed as failure:
            return Rescore(challenger=best.trial_id, doubt=f"a fresh run failed ({failure.reason})")
        return found

    async def _final(self, fits: Fits, best: Trial, base: Trial, rounds: list[range], n_rivals: int) -> Rescore:
        found = partial(Rescore, challenger=best.trial_id)
        ours, theirs = await all_in_order(self._folds(fits, trial, chain(*rounds)) for trial in (best, base))
        shares = np.array([self._shares(best, ours), self._shares(base, theirs)])
        gaps = (shares[0] - shares[1]).reshape(len(rounds), -1).T
        lead = estimate(gaps, overlap(self._scheme, len(best.fold_summaries)), n_rivals)
        if lead.mean <= 0 and base.feasible:
            return found(verdict="no_better", lead=lead)
        if not np.ptp(shares, axis=1).any():
            return found(doubt="no score moved from one fold to the next, so the folds test nothing")
        if self._objective.violation(best.metrics | across_folds(ours)):
            return found(doubt="the winner broke a constraint on the fresh folds")
        verdict: Verdict = "better" if lead.low > 0 else "unclear"
        return found(verdict=verdict, lead=lead)

    def _why_untested(self, base: Trial) -> str | None:
        if base.status != "ok":
            return "trial 0 failed"
        if not base.fold_summaries:
            return "there were no folds"
        return None if self._enabled else "pipeline.rescore is off"

    async def _heat(self, fits: Fits, leaders: list[Trial]) -> Trial:
        """The best leader over the search's folds and a few new ones. The final has others, so this adds no luck."""
        standings = {}

        async def enter(place: int, trial: Trial) -> None:
            folds = fold_metrics(trial) + await self._folds(fits, trial, HEAT)
            metrics = trial.metrics | across_folds(folds)
            score = self._objective.sign * self._objective.score(metrics)
            standings[place] = (self._objective.violation(metrics), -score, place)

        try:
            await all_in_order(starmap(enter, enumerate(leaders)))
        except FitFailed:  # a leader that fails is out
            if not standings:
                raise
        return leaders[min(standings.values())[-1]]

    async def _folds(self, fits: Fits, trial: Trial, numbers: Iterable[int]) -> list[Metrics]:
        """On fresh folds or, where there are none, on those of the search."""
        if not self._fresh:
            return fold_metrics(trial)
        return await self._scorer.measure_again(fits, trial, [self._scorer.fresh(n) for n in numbers])

    def _score(self, trial: Trial, folds: list[Metrics]) -> float:
        """Higher is better. The folds stand in for the full run too, whose luck helped to choose the trial."""
        metrics = across_folds(folds)
        return self._objective.sign * self._objective.score(trial.metrics | as_full(metrics) | metrics)

    def _shares(self, trial: Trial, folds: list[Metrics]) -> np.ndarray:
        """Jackknife pseudo-values: each fold's own score under a sum of means, and its like under any objective."""
        without = np.array([self._score(trial, folds[:n] + folds[n + 1 :]) for n in range(len(folds))])
        return len(folds) * self._score(trial, folds) - (len(folds) - 1) * without
