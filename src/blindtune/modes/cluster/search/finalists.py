"""Choosing the winner under the default score: real gaps and steady fits decide among the best trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import adjusted_rand, by_size
from blindtune.model import Trial
from blindtune.modes.cluster.constants import GAP_WEIGHT, NO_GAP, SHORTLIST
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import View
from blindtune.modes.cluster.search.scoring import Scorer, measure
from blindtune.modes.cluster.tree.splits import Split, adjusted, joined

LEVELS = (0.5, 0.05, 0.005)
"""A split counts by how many of these its p-value passes, so that nothing hangs on one threshold."""


@dataclass(frozen=True)
class Candidate:
    trial: Trial
    labels: np.ndarray
    splits: list[Split]

    @property
    def has_gap(self) -> bool:
        return min(adjusted(self.splits), default=1) <= LEVELS[1]

    @property
    def support(self) -> float:
        """How much of the grouping is left when the splits without a gap are undone."""
        return fmean(adjusted_rand(self.labels, joined(self.labels, self.splits, level)) for level in LEVELS)

    @property
    def merit(self) -> float:
        return (self.trial.score or 0.0) * (1 - GAP_WEIGHT * (1 - self.support)) * (1 if self.has_gap else NO_GAP)


async def choose(fits: Fits, scorer: Scorer, ranked: Sequence[Trial], top: int) -> tuple[Trial, list[Finalist]]:
    """The winner, and the finalists that were fitted again on new subsets."""
    in_field = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise == "field"]
    others = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise != "field"]
    shortlist = await _distinct(fits, scorer, _shortlist(others or ranked))
    tested = sorted(await all_in_order(_tested(fits, scorer, *own) for own in shortlist), key=lambda own: -own.merit)
    if others and (clumps := await _clumps(fits, scorer, in_field, tested[0])):
        tested = [clumps]
    finalists = await all_in_order(_refitted(fits, scorer, own) for own in tested[:top])
    finalists.sort(key=lambda own: -(own.merit or 0.0))
    return next(own.trial for own in tested if own.trial.trial_id == finalists[0].trial_id), finalists


def _shortlist(ranked: Sequence[Trial]) -> list[Trial]:
    """The best, and the best of each size that a gap could still lift to the top."""
    by_score = list({trial.score: trial for trial in reversed(ranked)}.values())[::-1]
    sizes = {round(3 * math.log2(trial.metrics["n_groups"] or 1)): trial for trial in reversed(ranked)}
    least = (ranked[0].score or 0.0) * NO_GAP * (1 - GAP_WEIGHT)
    best = sorted(by_score, key=lambda trial: -(trial.score or 0.0))[:SHORTLIST]
    return best + [trial for _, trial in sorted(sizes.items()) if (trial.score or 0.0) >= least]


async def _distinct(fits: Fits, scorer: Scorer, trials: Sequence[Trial]) -> list[tuple[Trial, np.ndarray]]:
    return [(trial, await scorer.labels(fits, trial.params)) for trial in {t.trial_id: t for t in trials}.values()]


async def _tested(fits: Fits, scorer: Scorer, trial: Trial, labels: np.ndarray) -> Candidate:
    view = View(scorer.protocol.recipe(trial.params).preparation, scorer.null)
    return Candidate(trial, labels, (await fits.compute(tasks.split_groups, view, labels)).splits)


async def _clumps(fits: Fits, scorer: Scorer, trials: Sequence[Trial], best: Candidate) -> Candidate | None:
    """Dense groups in a field are the answer if they stand clear of each other, and the field has no gap of its own."""
    in_field = [trial for trial in trials if trial.metrics["noise_fraction"] > 0.5 and trial.metrics["n_groups"]]
    in_field.sort(key=lambda trial: -trial.metrics["modularity"])
    for trial, labels in await _distinct(fits, scorer, in_field[:3]):
        clumps = await _tested(fits, scorer, trial, labels)
        if clumps.has_gap and clumps.support > 0.5:
            field = await _tested(fits, scorer, best.trial, by_size(np.where(labels < 0, best.labels, -1)))
            parted = by_size(joined(field.labels, field.splits, LEVELS[-1]))[labels < 0]
            return clumps if np.mean(parted <= 0) > 0.9 else None
    return None


async def _refitted(fits: Fits, scorer: Scorer, candidate: Candidate) -> Finalist:
    again = await scorer.on(fits, candidate.trial.params, scorer.subsets("fresh"))
    stability = fmean(adjusted_rand(candidate.labels, fit.labels) for fit in again)
    return Finalist(
        trial_id=candidate.trial.trial_id,
        fresh_score=scorer.protocol.objective.score(measure(again)),
        support=candidate.support,
        stability=stability,
        merit=candidate.merit * max(stability, 0) ** 0.5,
    )
