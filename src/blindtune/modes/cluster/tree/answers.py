"""The other good answers of a search, from which the levels are made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.constants import DISTINCT, LEVEL_SCORE
from blindtune.contracts import Fits
from blindtune.metrics.groups import adjusted_rands
from blindtune.model import Trial
from blindtune.modes.cluster.search.candidates import distinct
from blindtune.modes.cluster.search.scoring import Scorer, witnessed_scores


@dataclass(frozen=True)
class Answers:
    labels: np.ndarray
    """Those of the `trials` come first."""
    worths: np.ndarray
    trials: list[Trial]

    def reaching(self, labels: np.ndarray) -> Trial | None:
        """The trial whose fit comes closest to these groups, if it comes close."""
        if not self.trials:
            return None
        closeness = adjusted_rands(labels[None], self.labels[: len(self.trials)])[0]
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
    labels = np.reshape([await scorer.labels(fits, own.params) for own in trials], (-1, len(groups))).astype(np.int32)
    if not witnessed:
        return Answers(labels, 1 / np.arange(1, len(trials) + 1), trials)
    # The level is no longer in question, so the witnesses count for more than in the score.
    worths = np.array([(own.score or 0.0) * own.metrics["witness_agreement"] for own in trials])
    if in_field(winner):
        return Answers(labels, worths, trials)
    witnesses = await scorer.witnesses(fits)
    heard, agreements = witnesses.cross_examined
    scores = witnessed_scores(heard, agreements, neighbors)
    # A map puts its islands anywhere, so only the witnesses can tell which `groups` belong together. That goes first.
    first, good = witnesses.joining(groups), scores >= least
    joinings = [] if first is None else [own for own in (first, witnesses.joining(first)) if own is not None]
    worths = np.concatenate([worths, (scores * agreements)[good], np.full(len(joinings), 2)])
    return Answers(np.vstack([labels, heard[good], *joinings]), worths, trials)
