"""Choosing the winner under the default score: real gaps and steady fits decide among the best trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import adjusted_rand, by_size
from blindtune.model import Trial
from blindtune.modes.cluster.constants import DISTINCT, GAP_WEIGHT, PARTED, SHORTLIST, STABILITY_WEIGHT, TRIES
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import View
from blindtune.modes.cluster.search.scoring import Scorer, measure
from blindtune.modes.cluster.tree.splits import Split, adjusted, clearest, joined

SIGN = 0.5
"""A split with a p-value under this shows some sign of a gap. That is enough to rank by, though not to claim."""


@dataclass(frozen=True)
class Choice:
    winner: Trial
    finalists: list[Finalist]
    best_split: float = 1.0
    """The smallest p-value that any tested trial had, taken alone."""


@dataclass(frozen=True)
class Candidate:
    trial: Trial
    labels: np.ndarray
    splits: list[Split]
    gap_weight: float

    @property
    def best_split(self) -> float:
        return clearest(adjusted(self.splits))

    def parted(self, level: float) -> float:
        """The share of the pairs of rows that splits with a p-value up to `level` set apart."""
        sizes = np.bincount(joined(self.labels, self.splits, level) + 1)[1:]
        return float(1 - (sizes**2).sum() / sizes.sum() ** 2) if sizes.any() else 0.0

    def has_gaps(self, level: float) -> bool:
        return replace(self, splits=adjusted(self.splits)).parted(level) > PARTED

    @property
    def merit(self) -> float:
        return (self.trial.score or 0.0) * ((1 + 2 * self.parted(SIGN)) / 3) ** self.gap_weight


async def choose(fits: Fits, scorer: Scorer, ranked: Sequence[Trial], top: int, alpha: float) -> Choice:
    tested, level = await shortlisted(fits, scorer, ranked), alpha / TRIES
    # Witnesses also agree on cuts through one cloud, so groups that real gaps part go before all that have none.
    leading = [own for own in tested if own.has_gaps(level)] or tested
    in_field = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise == "field"]
    if len(in_field) == len(ranked):
        leading = await _clumps(fits, scorer, in_field, [], level) or leading
    elif leading[0].trial.metrics["witness_agreement"] < DISTINCT:
        # Calling most rows noise is a strong claim, so the same clumps must come back in new fits.
        clumps = await _clumps(fits, scorer, in_field, tested, level)
        if clumps and ((await _refitted(fits, scorer, clumps[0])).stability or 0.0) >= DISTINCT:
            leading = clumps
    finalists = await all_in_order(_refitted(fits, scorer, own) for own in leading[:top])
    finalists.sort(key=lambda own: -(own.merit or 0.0))
    return Choice(
        next(own.trial for own in leading if own.trial.trial_id == finalists[0].trial_id),
        finalists,
        min(own.best_split for own in tested),
    )


async def shortlisted(fits: Fits, scorer: Scorer, ranked: Sequence[Trial]) -> list[Candidate]:
    """Tested, and the best first."""
    others = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise != "field"]
    tested = await all_in_order(_tested(fits, scorer, trial) for trial in _shortlist(others or ranked))
    return sorted(tested, key=lambda own: -own.merit)


def distinct(ranked: Sequence[Trial]) -> list[Trial]:
    """Settings with the very same score gave the same groups, and count once."""
    return [
        trial
        for trial, before in zip(ranked, [None, *ranked], strict=False)
        if not before or before.score != trial.score
    ]


def _shortlist(ranked: Sequence[Trial]) -> list[Trial]:
    """The best, and the best of each fineness that gaps could still lift to the top."""
    chosen, least = distinct(ranked)[:SHORTLIST], (ranked[0].score or 0.0) / 3**GAP_WEIGHT
    # Modularity is about 1 - 1/k for k equal groups, and unlike their count it takes no notice of tiny ones.
    sizes = {round(3 * math.log2(1.001 - trial.metrics["modularity"])): trial for trial in reversed(ranked)}
    return chosen + [
        trial for _, trial in sorted(sizes.items()) if (trial.score or 0.0) >= least and trial not in chosen
    ]


async def _tested(fits: Fits, scorer: Scorer, trial: Trial, among: np.ndarray | None = None) -> Candidate:
    labels, recipe = await scorer.labels(fits, trial.params), scorer.protocol.recipe(trial.params)
    view, in_field = View(recipe.preparation, scorer.null), recipe.noise == "field" or among is not None
    labels = labels if among is None else by_size(np.where(among, labels, -1))
    splits = (await fits.compute(tasks.split_groups, view, labels, [], in_field, False)).splits
    # With few columns HDBSCAN is the main witness, so the score has taken in the gaps already.
    return Candidate(trial, labels, splits, 0 if scorer.protocol.few_columns else GAP_WEIGHT)


async def _clumps(
    fits: Fits, scorer: Scorer, ranked: Sequence[Trial], rivals: Sequence[Candidate], level: float
) -> list[Candidate]:
    """Dense groups are the answer if they stand clear, and most rows lie in a field without gaps of its own."""
    trials = [
        trial for trial in distinct(ranked) if trial.metrics["noise_fraction"] > 2 / 3 and trial.metrics["n_groups"]
    ]
    count = SHORTLIST if rivals else len(trials)  # where `noise` is fixed, clumps are all that is asked for
    tested = await all_in_order(_tested(fits, scorer, trial) for trial in trials[:count])
    if not (clear := [own for own in tested if own.best_split <= level]):
        return []
    # The most clumps that stand clear win; of equally many, the most typical outline.
    counts = [sum(1 if split.p_value <= level else -1 for split in own.splits) for own in clear]
    most = [own for own, count in zip(clear, counts, strict=True) if count == max(counts)]
    most = [own for own in most if not scorer.protocol.recipe(own.trial.params).umap] or most  # a map blurs clumps
    best = max(most, key=lambda own: fmean(adjusted_rand(own.labels, other.labels) for other in most))
    between = np.all([own.labels < 0 for own in (best, *clear[:3])], axis=0)
    for rival in sorted(rivals, key=lambda own: -own.parted(level)):
        field = await _tested(fits, scorer, rival.trial, among=between)
        if field.has_gaps(level):
            return []
    return [best]


async def _refitted(fits: Fits, scorer: Scorer, candidate: Candidate) -> Finalist:
    again = await scorer.on(fits, candidate.trial.params, scorer.subsets("fresh"))
    stability = fmean(adjusted_rand(candidate.labels, fit.labels) for fit in again)
    return Finalist(
        trial_id=candidate.trial.trial_id,
        fresh_score=scorer.protocol.objective.score(measure(again)),
        support=candidate.parted(SIGN),
        stability=stability,
        merit=candidate.merit * max(stability, 0) ** STABILITY_WEIGHT,
    )
