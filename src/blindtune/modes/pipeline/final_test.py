"""The search's choice meets trial 0 in independent pairs of runs, which gives the verdict."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from blindtune.config.loader import Config
from blindtune.contracts import Fits, all_in_order
from blindtune.errors import FitFailed
from blindtune.model import Metrics, Trial
from blindtune.modes.pipeline.budget import FEWEST_PAIRS
from blindtune.modes.pipeline.findings import Design, Rescore
from blindtune.modes.pipeline.folds import PAIRS
from blindtune.modes.pipeline.lead import estimate_lead
from blindtune.modes.pipeline.scoring import Part, Scorer, across_folds, as_full
from blindtune.modes.pipeline.spec import Pipeline

UNMOVED: dict[Design, str] = {
    "seeds": "the program gave the same score under every seed, so running it again tests nothing",
    "blocks": "the program gave the same score on every block of rows, so running it again tests nothing",
}


def why_untested(config: Config) -> str | None:
    if not config.section(Pipeline).rescore:
        return "pipeline.rescore is off"
    return "there were no folds" if config.folds.mode == "none" and not config.run.optimize.models_noise else None


class FinalTest:
    """Both settings run on each of several disjoint blocks of rows or, without those, under several new seeds.

    Folds will not do. They share most of their rows, so a setting that suits these rows by chance wins on all of them.
    """

    def __init__(self, scorer: Scorer, config: Config) -> None:
        self._scorer, self._objective, self._why_not = scorer, scorer.objective, why_untested(config)
        if len(scorer.blocks) == 1:
            self._why_not = "the data has too few rows to cut into blocks"
        self._design: Design = "blocks" if scorer.blocks else "seeds"
        self._parts = [] if self._why_not else scorer.blocks or [scorer.fresh(number) for number in range(PAIRS)]
        self.runs = 2 * len(self._parts)

    async def judge(self, fits: Fits, challenger: Trial, trials: Sequence[Trial], runs: int) -> Rescore:
        """Spend at most `runs` on the lead of the challenger, which the search chose among `trials`, over the first."""
        base, n_rivals = trials[0], sum(trial.status != "failed" for trial in trials[1:])
        if challenger.trial_id == 0:
            return Rescore(verdict="no_better") if n_rivals else Rescore(doubt="no other setting gave a score")
        untested = partial(Rescore, challenger=challenger.trial_id)
        if base.status != "ok" or self._why_not:
            return untested(doubt=self._why_not or "trial 0 failed")
        if runs < min(self.runs, 2 * FEWEST_PAIRS):
            return untested(doubt="max_runs left too few runs for a test")
        # Under a small budget, blocks from all over the data.
        chosen = np.linspace(0, len(self._parts) - 1, min(self.runs, runs) // 2).round().astype(int)
        affordable = [self._parts[number] for number in chosen]
        try:
            # A few pairs show that a program ignores its seed, which saves the other runs.
            for parts in (affordable[: FEWEST_PAIRS if self._design == "seeds" else None], affordable):
                ours, theirs = await self._measure(fits, (challenger, base), parts)
                scores = np.array([self._scores(challenger, ours), self._scores(base, theirs)])
                if not np.ptp(scores, axis=1).any():
                    return untested(doubt=UNMOVED[self._design])
        except FitFailed as failure:
            return untested(doubt=f"a run of the final test failed ({failure.reason})")

        lead = estimate_lead(scores[0] - scores[1], self._design, n_rivals)
        means = (self._means(base, theirs), self._means(challenger, ours))
        tested = partial(untested, lead=lead, means=means if self._design == "seeds" else None)
        if lead.mean <= 0 and base.feasible:
            in_search = self._objective.sign * ((challenger.score or 0) - (base.score or 0))
            if self._design == "blocks" and in_search > lead.high - lead.low:
                return untested(doubt="its large lead on the whole data vanished on small blocks of rows")
            return tested(verdict="no_better")
        # On a block, a bound on a count would not mean what it means on the whole data.
        if self._design == "seeds" and self._objective.violation(means[1]):
            return untested(doubt="the winner broke a constraint under the new seeds")
        return tested(verdict="better" if lead.low > 0 else "unclear")

    async def _measure(self, fits: Fits, trials: Sequence[Trial], parts: Sequence[Part]) -> list[list[Metrics]]:
        return await all_in_order(self._scorer.measure_again(fits, trial, parts) for trial in trials)

    def _scores(self, trial: Trial, runs: list[Metrics]) -> np.ndarray:
        """Jackknife pseudo-values: each run's own score under a sum of means, and its like under any objective."""
        without = np.array([self._score(trial, runs[:n] + runs[n + 1 :]) for n in range(len(runs))])
        return len(runs) * self._score(trial, runs) - (len(runs) - 1) * without

    def _score(self, trial: Trial, runs: list[Metrics]) -> float:
        """Higher is better."""
        return self._objective.sign * self._objective.score(self._means(trial, runs))

    def _means(self, trial: Trial, runs: list[Metrics]) -> Metrics:
        """The runs stand in for the full run too, whose luck helped to choose the trial."""
        metrics = across_folds(runs)
        return trial.metrics | as_full(metrics) | metrics
