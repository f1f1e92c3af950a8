"""Choosing the winner under any other score. The best of many noisy scores is too high, so the leaders meet again."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.model import Trial
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search.candidates import distinct
from blindtune.modes.cluster.search.finalists import Choice
from blindtune.modes.cluster.search.scoring import Fit, Protocol, Scorer, measure


def leaders(ranked: Sequence[Trial], first: Trial, top: int) -> list[Trial]:
    """The best, and the defaults."""
    best = distinct(ranked)[:top]
    return best + [first] * (first.status == "ok" and first not in best)


async def rescore(fits: Fits, protocol: Protocol, trials: Sequence[Trial], copies: int, by_gap: bool) -> Choice:
    """On new subsets and new null tables. The best comes first, and a trial that broke a constraint last."""
    scorers = [Scorer(protocol, null) for null in (None, *(f"fresh {n}" for n in range(copies)))]

    async def one(trial: Trial) -> tuple[Finalist, np.ndarray]:
        fitted = await all_in_order(scorer.on(fits, trial.params, scorer.subsets("fresh")) for scorer in scorers)
        own, *rivals = (_scores(protocol, subsets) for subsets in fitted)
        gaps = own - np.mean(rivals, axis=0) if rivals else None
        finalist = Finalist(trial_id=trial.trial_id, fresh_score=own[0], fresh_gap=None if gaps is None else gaps[0])
        return finalist, protocol.objective.sign * (gaps if by_gap and gaps is not None else own)

    entries = zip(trials, await all_in_order(map(one, trials)), strict=True)
    (winner, (first, best)), *rest = sorted(entries, key=lambda entry: (not entry[0].feasible, -entry[1][1][0]))
    return Choice(winner, [first, *(_behind(own, best - merits) for _, (own, merits) in rest)])


def _scores(protocol: Protocol, subsets: list[Fit]) -> np.ndarray:
    """The score; then the same with each subset left out in turn."""
    left_out = range(len(subsets)) if len(subsets) > 2 else ()
    choices = [subsets, *(subsets[:index] + subsets[index + 1 :] for index in left_out)]
    return np.array([protocol.objective.score(measure(chosen)) for chosen in choices])


def _behind(finalist: Finalist, leads: np.ndarray) -> Finalist:
    whole, *parts = map(float, leads)
    variance = (len(parts) - 1) * fmean((part - fmean(parts)) ** 2 for part in parts) if parts else None
    return finalist.model_copy(update={"behind": whole, "standard_error": variance and variance**0.5})
