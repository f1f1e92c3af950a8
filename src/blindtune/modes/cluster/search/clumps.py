"""Whether the answer is a few dense clumps, with most rows left as a field."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from blindtune.constants import (
    CLOUD_AGREEMENT,
    CLOUD_ROWS,
    CLUMP_TRIALS,
    DISTINCT,
)
from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import adjusted_rand, by_size
from blindtune.model import Trial
from blindtune.modes.cluster.search.candidates import Candidate, candidate_of, refitted
from blindtune.modes.cluster.search.scoring import Scorer


async def chosen_clumps(
    fits: Fits, scorer: Scorer, ranked: Sequence[Trial], leader: Candidate, level: float
) -> list[Candidate]:
    """The clumps that are a better answer than the leader's groups, if any are."""
    in_field = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise == "field"]
    trials = [trial for trial in in_field if trial.metrics["noise_fraction"] > 2 / 3 and trial.metrics["n_groups"]]
    if leader.trial in in_field:  # nothing else was searched
        return _most(scorer, await _clumps(fits, scorer, trials, level), level)
    if leader.trial.metrics["witness_agreement"] >= DISTINCT:
        return []
    return await _clumps_in_a_field(fits, scorer, trials[:CLUMP_TRIALS], leader, level)


async def _clumps(fits: Fits, scorer: Scorer, trials: Sequence[Trial], level: float) -> list[Candidate]:
    """The trials whose groups stand clear."""
    tested = await all_in_order(candidate_of(fits, scorer, trial) for trial in trials)
    return [own for own in tested if own.best_split <= level]


def _most(scorer: Scorer, clumps: list[Candidate], level: float) -> list[Candidate]:
    """The one with the most clumps that stand clear; of equally many, the most typical outline."""
    counts = [sum(1 if split.p_value <= level else -1 for split in own.splits) for own in clumps]
    most = [own for own, count in zip(clumps, counts, strict=True) if count == max(counts)]
    # A map blurs clumps, and the more so the more neighbours it has.
    blurs = [scorer.protocol.recipe(own.trial.params).umap.get("n_neighbors", 0) for own in most]
    most = [own for own, blur in zip(most, blurs, strict=True) if blur == min(blurs)]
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
    if agreement > CLOUD_AGREEMENT or (await candidate_of(fits, scorer, leader.trial, among=field)).has_gaps(level):
        return []
    while best := _most(scorer, clumps, level):
        if ((await refitted(fits, scorer, best[0])).stability or 0.0) >= DISTINCT:
            break
        clumps = [own for own in clumps if own is not best[0]]
    return best
