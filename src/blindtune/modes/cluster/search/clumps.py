"""Whether the answer is a few dense clumps, with most rows left as a field."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from blindtune.constants import CLOUD_AGREEMENT, CLOUD_ROWS, CLUMP_TRIALS, DISTINCT
from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import by_size, contingency
from blindtune.model import Trial
from blindtune.modes.cluster.search.candidates import Candidate, candidate_of, distinct, parts_enough, refitted
from blindtune.modes.cluster.search.scoring import Scorer


async def chosen_clumps(
    fits: Fits, scorer: Scorer, ranked: Sequence[Trial], leader: Candidate, level: float
) -> list[Candidate]:
    """The clumps that are a better answer than the leader's groups, if any are."""
    in_field = [trial for trial in ranked if scorer.protocol.recipe(trial.params).noise == "field"]
    trials = distinct([own for own in in_field if own.metrics["noise_fraction"] > 2 / 3 and own.metrics["n_groups"]])
    tested = await all_in_order(candidate_of(fits, scorer, trial) for trial in trials)
    clumps = [own for own in tested if own.best_split <= level]
    if leader.trial in in_field:  # nothing else was searched
        return await _best(fits, scorer, clumps, level, -1)
    return await _clumps_in_a_field(fits, scorer, clumps, leader, level)


async def _best(fits: Fits, scorer: Scorer, clumps: list[Candidate], level: float, least: float) -> list[Candidate]:
    """The one with the most clumps that stand clear; of equally many, the steadiest. It needs the `least` stability."""

    def count(own: Candidate) -> tuple[int, int]:
        clear = sum(split.p_value <= level for split in own.splits)
        return clear - (len(own.splits) - clear), clear

    for _, tied in groupby(sorted(clumps, key=count, reverse=True), count):
        most = list(tied)[:CLUMP_TRIALS]
        stabilities = [own.stability or 0.0 for own in await all_in_order(refitted(fits, scorer, own) for own in most)]
        if max(stabilities) >= least:
            return [most[np.argmax(stabilities)]]
    return []


async def _clumps_in_a_field(
    fits: Fits, scorer: Scorer, clumps: list[Candidate], leader: Candidate, level: float
) -> list[Candidate]:
    """Calling most rows noise is a strong claim. They must be one cloud, and the clumps must come back in new fits."""
    if not clumps:
        return []
    field = np.all([own.labels < 0 for own in clumps[:3]], axis=0)
    is_cut_up = parts_enough(cut := by_size(leader.labels[field]))
    # Among many columns, tight classes beside loose ones look like clumps. The field must be large, and left whole.
    if scorer.protocol.recipe(clumps[0].trial.params).umap and (is_cut_up or field.sum() < CLOUD_ROWS):
        return []
    if is_cut_up and (
        (await scorer.witnesses(fits)).among(field).agreement(cut[None])[0] > CLOUD_AGREEMENT
        or (await candidate_of(fits, scorer, leader.trial, among=field)).has_gaps(level)
    ):
        return []
    # Tight classes beside a large one look like clumps too. A sound leader yields only to a clump that it misses.
    if leader.trial.metrics["witness_agreement"] >= DISTINCT or (leader.has_gaps(level) and not is_cut_up):
        clumps = [own for own in clumps if _misses_one(leader.labels, own.labels)]
    return await _best(fits, scorer, clumps, level, DISTINCT)


def _misses_one(groups: np.ndarray, clumps: np.ndarray) -> bool:
    """Whether some clump is noise, or lies in the group that holds the field."""
    hosts = contingency(clumps, groups).argmax(axis=1)
    return bool(np.isin(hosts[1:], (0, hosts[0])).any())
