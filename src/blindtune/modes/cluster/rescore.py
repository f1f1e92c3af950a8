"""The best of many noisy scores is too high, so the leaders meet again on new subsets and new copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.model import Trial
from blindtune.modes.cluster.scoring import Fit, Recipe, Scorer, measure

FRESH = "fresh"


@dataclass(frozen=True)
class Rescored:
    trial: Trial
    score: float
    gap: float | None
    merit: np.ndarray
    """The number that is ranked, higher being better; then the same with each subset left out in turn."""


def finalists(ranked: Sequence[Trial], trials: Sequence[Trial], top: int) -> list[Trial]:
    """The leaders and the defaults. Settings with the very same score gave the same groups, and count once."""
    distinct: dict[float | None, Trial] = {}
    for trial in ranked:
        distinct.setdefault(trial.score, trial)
    leaders = list(distinct.values())[:top]
    return leaders + [trials[0]] * (trials[0].status == "ok" and trials[0] not in leaders)


async def rescore(fits: Fits, recipe: Recipe, trials: Sequence[Trial], copies: int, by_gap: bool) -> list[Rescored]:
    """Best first. A trial that broke a constraint comes last."""
    scorers = [Scorer(recipe, copy, FRESH) for copy in (None, *(f"fresh {n}" for n in range(copies)))]

    async def one(trial: Trial) -> Rescored:
        fitted = await all_in_order(scorer.subsets(fits, trial.params) for scorer in scorers)
        own, *rivals = (_scores(recipe, subsets) for subsets in fitted)
        gaps = own - np.mean(rivals, axis=0) if rivals else None
        merit = recipe.objective.sign * (gaps if by_gap and gaps is not None else own)
        return Rescored(trial, float(own[0]), None if gaps is None else float(gaps[0]), merit)

    rescored = await all_in_order(map(one, trials))
    return sorted(rescored, key=lambda entry: (not entry.trial.feasible, -entry.merit[0]))


def describe(table: Sequence[Rescored]) -> dict[str, Any]:
    winner, *others = table
    return {
        "winner": {"fresh_score": winner.score, "fresh_gap": winner.gap},
        "rescored": [[entry.trial.trial_id, entry.score, entry.gap] for entry in table],
        "leads": [_lead(winner, entry) for entry in others],
    }


def _lead(winner: Rescored, rival: Rescored) -> dict[str, float | None]:
    """By how much the winner is ahead, and twice the jackknife's standard error of that."""
    whole, *parts = map(float, winner.merit - rival.merit)
    spread = (len(parts) - 1) * fmean((part - fmean(parts)) ** 2 for part in parts) if parts else None
    return {"over": rival.trial.trial_id, "size": whole, "noise": None if spread is None else 2 * spread**0.5}


def _scores(recipe: Recipe, subsets: list[Fit]) -> np.ndarray:
    left_out = range(len(subsets)) if len(subsets) > 2 else ()
    choices = [subsets, *(subsets[:index] + subsets[index + 1 :] for index in left_out)]
    return np.array([recipe.objective.score(measure(chosen)) for chosen in choices])
