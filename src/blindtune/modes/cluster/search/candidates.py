"""A trial that may win, with the gaps between its groups and the steadiness of its fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

import numpy as np

from blindtune.constants import (
    DISTINCT,
    PARTED,
    STABILITY_WEIGHT,
)
from blindtune.contracts import Fits
from blindtune.metrics.groups import adjusted_rand, by_size
from blindtune.model import Trial
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import View
from blindtune.modes.cluster.search.scoring import Scorer, measure
from blindtune.modes.cluster.tree.splits import Split, adjusted, clearest, joined
from blindtune.modes.cluster.tree.steadying import in_terms_of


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
        return parts_enough(self.proven(level))

    def keeps_apart(self, groups: np.ndarray) -> bool:
        return adjusted_rand(groups, in_terms_of(groups, self.labels)) >= DISTINCT


def parts_enough(labels: np.ndarray) -> bool:
    """Whether these groups set apart enough of the pairs of rows to be more than one cloud."""
    sizes = np.bincount(labels + 1)[1:]
    return bool(sizes.any() and 1 - (sizes**2).sum() / sizes.sum() ** 2 > PARTED)


async def candidate_of(fits: Fits, scorer: Scorer, trial: Trial, among: np.ndarray | None = None) -> Candidate:
    labels, recipe = await scorer.labels(fits, trial.params), scorer.protocol.recipe(trial.params)
    view, in_field = View(recipe.preparation, scorer.null), recipe.noise == "field" or among is not None
    labels = labels if among is None else by_size(np.where(among, labels, -1))
    return Candidate(trial, labels, (await fits.compute(tasks.split_groups, view, labels, [], in_field, False)).splits)


async def refitted(fits: Fits, scorer: Scorer, candidate: Candidate) -> Finalist:
    again = await scorer.on(fits, candidate.trial.params, scorer.subsets("fresh"))
    stability = fmean(adjusted_rand(candidate.labels, fit.labels) for fit in again)
    scores = [candidate.trial.score or 0.0, *(scorer.protocol.objective.score(fit.metrics) for fit in again)]
    return Finalist(
        trial_id=candidate.trial.trial_id,
        fresh_score=scorer.protocol.objective.score(measure(again)),
        stability=stability,
        merit=fmean(scores) * max(stability, 0) ** STABILITY_WEIGHT,
    )


def distinct(ranked: Sequence[Trial]) -> list[Trial]:
    """Settings with the very same score gave the same groups. The middle one stands for them, as it has most room."""
    tied = (list(own) for _, own in groupby(ranked, lambda trial: trial.score))
    return [own[(len(own) - 1) // 2] for own in tied]
