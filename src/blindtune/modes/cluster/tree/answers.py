"""The other good answers of a search, from which the levels are made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.contracts import Fits
from blindtune.metrics.groups import adjusted_rands
from blindtune.model import Trial
from blindtune.modes.cluster.constants import DISTINCT, LEVEL_SCORE
from blindtune.modes.cluster.search.finalists import distinct
from blindtune.modes.cluster.search.scoring import Scorer, witnessed_scores


@dataclass(frozen=True)
class Answers:
    best_first: list[np.ndarray]
    trials: list[Trial]
    of_trials: list[np.ndarray]

    def reaching(self, labels: np.ndarray) -> Trial | None:
        """The trial whose fit comes closest to these groups, if it comes close."""
        if not self.trials:
            return None
        closeness = adjusted_rands(labels[None], np.array(self.of_trials))[0]
        return self.trials[closeness.argmax()] if closeness.max() >= DISTINCT else None


async def other_answers(
    fits: Fits, scorer: Scorer, ranked: Sequence[Trial], winner: Trial, groups: np.ndarray, neighbors: np.ndarray
) -> Answers:
    """The witnesses' own groups are among them: they can part classes that touch."""

    def in_field(trial: Trial) -> bool:
        return scorer.protocol.recipe(trial.params).noise == "field"

    trials, witnessed = (
        [own for own in distinct(ranked) if in_field(own) == in_field(winner)],
        scorer.protocol.witnessed,
    )
    least = LEVEL_SCORE * (winner.score or 0.0)
    trials = [own for own in trials if (own.score or 0.0) >= least] if witnessed else trials[: len(trials) // 4]
    of_trials = [await scorer.labels(fits, own.params) for own in trials]
    if not witnessed:
        return Answers(of_trials, trials, of_trials)
    rated = [
        (own.score or 0.0, own.metrics["witness_agreement"], labels)
        for own, labels in zip(trials, of_trials, strict=True)
    ]
    joinings = []
    if not in_field(winner):
        witnesses = await scorer.witnesses(fits)
        heard, agreements = witnesses.cross_examined
        rated += zip(witnessed_scores(heard, agreements, neighbors), agreements, heard, strict=True)
        # A map puts its islands anywhere, so only the witnesses can tell which `groups` belong together.
        joinings = witnesses.joinings(groups)[:1]
    # The level is no longer in question, so the witnesses count for more than in the score.
    rated.sort(key=lambda own: -round(own[0] * own[1], 2))
    return Answers(joinings + [labels for score, _, labels in rated if score >= least], trials, of_trials)
