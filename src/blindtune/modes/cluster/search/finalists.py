"""Choosing the winner under the default score: real gaps and steady fits decide among the best trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import adjusted_rand, by_size
from blindtune.model import Trial
from blindtune.modes.cluster.constants import (
    CLOUD_AGREEMENT,
    CLOUD_ROWS,
    CLUMP_TRIALS,
    DISTINCT,
    PARTED,
    RIVAL_SCORE,
    STABILITY_WEIGHT,
    TRIES,
)
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import View
from blindtune.modes.cluster.search.scoring import Scorer, measure
from blindtune.modes.cluster.tree.splits import Split, adjusted, clearest, joined, together
from blindtune.modes.cluster.tree.steadying import in_terms_of


@dataclass(frozen=True)
class Choice:
    winner: Trial
    finalists: list[Finalist]
    best_split: float = 1.0
    """The smallest p-value that any tested trial had, taken alone."""
    clearest: Trial | None = None
    """The trial that had it."""
    agreed: bool = False
    """Whether the witnesses agree with the leader more than they would on one cloud."""


@dataclass(frozen=True)
class Candidate:
    trial: Trial
    labels: np.ndarray
    splits: list[Split]

    @property
    def best_split(self) -> float:
        return clearest(adjusted(self.splits))

    def proven(self, level: float) -> np.ndarray:
        """Its groups, joined wherever no gap parts them."""
        return joined(self.labels, adjusted(self.splits), level)

    def has_gaps(self, level: float) -> bool:
        """Whether gaps set apart enough of the pairs of rows."""
        sizes = np.bincount(self.proven(level) + 1)[1:]
        return bool(sizes.any() and 1 - (sizes**2).sum() / sizes.sum() ** 2 > PARTED)

    def keeps_apart(self, groups: np.ndarray) -> bool:
        return adjusted_rand(groups, in_terms_of(groups, self.labels)) >= DISTINCT


async def choose(fits: Fits, scorer: Scorer, ranked: Sequence[Trial], top: int, alpha: float) -> Choice:
    level = alpha / TRIES
    tested = leading = await shortlisted(fits, scorer, ranked, top)
    # Witnesses also agree on cuts through one cloud. Groups that lie across a real gap cannot be the answer.
    if parted := next((own for own in tested if own.has_gaps(level)), None):
        leading = [own for own in tested if own.has_gaps(level) or own.keeps_apart(parted.proven(level))]
    in_field = [
        trial
        for trial in distinct(ranked)
        if scorer.protocol.recipe(trial.params).noise == "field"
        and trial.metrics["noise_fraction"] > 2 / 3
        and trial.metrics["n_groups"]
    ]
    if scorer.protocol.recipe(leading[0].trial.params).noise == "field":  # nothing else was searched
        leading = _most(scorer, await _clumps(fits, scorer, in_field, level), level) or leading
    elif leading[0].trial.metrics["witness_agreement"] < DISTINCT:
        leading = await _clumps_in_a_field(fits, scorer, in_field[:CLUMP_TRIALS], leading[0], level) or leading
    finalists = await all_in_order(_refitted(fits, scorer, own) for own in leading[:top])
    finalists.sort(key=lambda own: -(own.merit or 0.0))
    best = min(tested, key=lambda own: together(own.splits))
    return Choice(
        next(own.trial for own in leading if own.trial.trial_id == finalists[0].trial_id),
        finalists,
        together(best.splits),
        best.trial,
        tested[0].trial.metrics["witness_agreement"]
        > (CLOUD_AGREEMENT if len(best.labels) >= CLOUD_ROWS else DISTINCT),
    )


async def shortlisted(fits: Fits, scorer: Scorer, ranked: Sequence[Trial], top: int) -> list[Candidate]:
    """The best, and the best of each fineness, tested for gaps. The best comes first."""
    trials = distinct([trial for trial in ranked if scorer.protocol.recipe(trial.params).noise != "field"] or ranked)
    rivals = [trial for trial in trials if (trial.score or 0.0) >= RIVAL_SCORE * (trials[0].score or 0.0)]
    # Modularity is about 1 - 1/k for k equal groups, and unlike their count it takes no notice of tiny ones.
    sizes = {round(3 * math.log2(1.001 - trial.metrics["modularity"])): trial for trial in reversed(rivals)}
    chosen = [trial for place, trial in enumerate(trials) if place < top or trial in sizes.values()]
    return await all_in_order(_tested(fits, scorer, trial) for trial in chosen)


def distinct(ranked: Sequence[Trial]) -> list[Trial]:
    """Settings with the very same score gave the same groups, and count once."""
    return [
        trial
        for trial, before in zip(ranked, [None, *ranked], strict=False)
        if not before or before.score != trial.score
    ]


async def _tested(fits: Fits, scorer: Scorer, trial: Trial, among: np.ndarray | None = None) -> Candidate:
    labels, recipe = await scorer.labels(fits, trial.params), scorer.protocol.recipe(trial.params)
    view, in_field = View(recipe.preparation, scorer.null), recipe.noise == "field" or among is not None
    labels = labels if among is None else by_size(np.where(among, labels, -1))
    return Candidate(trial, labels, (await fits.compute(tasks.split_groups, view, labels, [], in_field, False)).splits)


async def _clumps(fits: Fits, scorer: Scorer, trials: Sequence[Trial], level: float) -> list[Candidate]:
    """The trials whose groups stand clear."""
    tested = await all_in_order(_tested(fits, scorer, trial) for trial in trials)
    return [own for own in tested if own.best_split <= level]


def _most(scorer: Scorer, clumps: list[Candidate], level: float) -> list[Candidate]:
    """The one with the most clumps that stand clear; of equally many, the most typical outline."""
    counts = [sum(1 if split.p_value <= level else -1 for split in own.splits) for own in clumps]
    most = [own for own, count in zip(clumps, counts, strict=True) if count == max(counts)]
    most = [own for own in most if not scorer.protocol.recipe(own.trial.params).umap] or most  # a map blurs clumps
    return sorted(most, key=lambda own: -fmean(adjusted_rand(own.labels, other.labels) for other in most))[:1]


async def _clumps_in_a_field(
    fits: Fits, scorer: Scorer, trials: Sequence[Trial], leader: Candidate, level: float
) -> list[Candidate]:
    """Calling most rows noise is a strong claim. They must be one cloud, and the clumps must come back in new fits."""
    clumps = await _clumps(fits, scorer, trials, level)
    field = np.all([own.labels < 0 for own in clumps[:3]], axis=0)
    # Among many columns, tight classes beside loose ones look like clumps, and a few hundred rows cannot tell.
    if not clumps or (field.sum() < CLOUD_ROWS and scorer.protocol.recipe(clumps[0].trial.params).umap):
        return []
    agreement = (await scorer.witnesses(fits)).among(field).agreement(by_size(leader.labels[field])[None])[0]
    if agreement > CLOUD_AGREEMENT or (await _tested(fits, scorer, leader.trial, among=field)).has_gaps(level):
        return []
    while best := _most(scorer, clumps, level):
        if ((await _refitted(fits, scorer, best[0])).stability or 0.0) >= DISTINCT:
            break
        clumps = [own for own in clumps if own is not best[0]]
    return best


async def _refitted(fits: Fits, scorer: Scorer, candidate: Candidate) -> Finalist:
    again = await scorer.on(fits, candidate.trial.params, scorer.subsets("fresh"))
    stability = fmean(adjusted_rand(candidate.labels, fit.labels) for fit in again)
    return Finalist(
        trial_id=candidate.trial.trial_id,
        fresh_score=scorer.protocol.objective.score(measure(again)),
        stability=stability,
        merit=(candidate.trial.score or 0.0) * max(stability, 0) ** STABILITY_WEIGHT,
    )
