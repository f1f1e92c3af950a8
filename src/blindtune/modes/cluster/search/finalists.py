"""Choosing the winner under the default score: gaps, clumps and steady fits decide among the best trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.constants import CLOUD_AGREEMENT, CLOUD_ROWS, CRAMPED, DISTINCT, FEWER_ROWS, RIVAL_SCORE, ROOM, TRIES
from blindtune.contracts import Fits, all_in_order
from blindtune.model import Trial
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search.candidates import Candidate, candidate_of, distinct, refitted
from blindtune.modes.cluster.search.clumps import chosen_clumps
from blindtune.modes.cluster.search.scoring import Scorer
from blindtune.modes.cluster.tree.splits import together


@dataclass(frozen=True)
class Choice:
    winner: Trial
    finalists: list[Finalist]
    best_split: float = 1.0
    """The smallest p-value that any tested trial had, taken alone."""
    clearest: Trial | None = None
    """The trial that had it."""
    agreed: bool = False
    """Whether the witnesses agree with each other more than they would on one cloud."""


async def choose(fits: Fits, scorer: Scorer, ranked: Sequence[Trial], top: int, alpha: float) -> Choice:
    level = alpha / TRIES
    tested = leading = await shortlisted(fits, scorer, ranked, top)
    # Witnesses also agree on cuts through one cloud. Groups that lie across a real gap cannot be the answer.
    if parted := next((own for own in tested if own.has_gaps(level)), None):
        proven = parted.proven(level)
        leading = [own for own in tested if own.has_gaps(level) or own.keeps_apart(proven)]
    else:  # Modularity alone can carry a mosaic of one cloud to the top.
        leading = [own for own in tested if own.trial.metrics["witness_agreement"] > CLOUD_AGREEMENT] or tested
    leading = await chosen_clumps(fits, scorer, ranked, leading[0], level) or leading
    finalists = await all_in_order(refitted(fits, scorer, own) for own in leading[:top])
    finalists.sort(key=lambda own: -(own.merit or 0.0))
    best = min(tested, key=lambda own: together(own.splits))
    winner = next(own.trial for own in leading if own.trial.trial_id == finalists[0].trial_id)
    by_chance = np.interp(CLOUD_ROWS / len(best.labels), (1, FEWER_ROWS), (CLOUD_AGREEMENT, DISTINCT))
    agreed = bool(best.splits and (await scorer.witnesses(fits)).cross_examined[1].max() > by_chance)
    return Choice(winner, finalists, together(best.splits), best.trial, agreed)


async def shortlisted(fits: Fits, scorer: Scorer, ranked: Sequence[Trial], top: int) -> list[Candidate]:
    """The best, and the best of each fineness, tested for gaps. The best comes first."""
    trials = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise != "field"] or ranked
    # Of settings that are about as good, one that could not lose a group by chance goes first.
    worths = {
        own.trial_id: (own.score or 0.0) * (1 if await _has_room(fits, scorer, own) else CRAMPED) for own in trials
    }
    trials = distinct(sorted(trials, key=lambda own: -worths[own.trial_id]))
    rivals = [trial for trial in trials if (trial.score or 0.0) >= RIVAL_SCORE * (trials[0].score or 0.0)]
    # Modularity is about 1 - 1/k for k equal groups, and unlike their count it takes no notice of tiny ones.
    sizes = {round(3 * math.log2(1.001 - trial.metrics["modularity"])): trial for trial in reversed(rivals)}
    chosen = [trial for place, trial in enumerate(trials) if place < top or trial in sizes.values()]
    return await all_in_order(candidate_of(fits, scorer, trial) for trial in chosen)


async def _has_room(fits: Fits, scorer: Scorer, trial: Trial) -> bool:
    """Whether its smallest group would still be large enough in other rows of the same kind."""
    sizes = np.bincount(await scorer.labels(fits, trial.params) + 1)[1:]
    needed = scorer.protocol.recipe(trial.params).hdbscan_on(scorer.protocol.share)["min_cluster_size"]
    return bool((sizes >= ROOM * needed).all())
