"""Running a trial's folds in turn, and stopping once it is unlikely to win."""

from collections.abc import Sequence

import numpy as np

from blindtune.contracts import Fits
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.modes.pipeline.scoring import (
    Scorer,
    across_folds,
    as_full,
    distinct,
    fold_metrics,
    fold_scores,
    trial_name,
)
from blindtune.objective import Objective

RIVALS = 5
LEAST_CHANCE = 0.2
"""A trial goes on while it has this chance of ending above the best so far."""


async def race(
    scorer: Scorer, fits: Fits, trial_id: int, params: Params, ranked: Sequence[Trial], for_front: bool
) -> Measurement | None:
    """The score that a stopped trial was heading for, or None for one that is worth finishing.

    `for_front` also finishes a trial that is heading for the Pareto front.
    """
    objective, name, count = scorer.objective, trial_name(trial_id), len(scorer.folds)
    leaders = distinct(ranked)[:RIVALS]  # copies of one trial would show no noise
    if min(count, len(leaders)) < 2:
        return None
    rivals = np.array([fold_scores(objective, trial.metrics, fold_metrics(trial)) for trial in leaders])
    full = await scorer.run(fits, name, params, scorer.full) if scorer.needs_full else None
    of_full = as_full(across_folds([scorer.metrics(params, full, full)])) if full else {}
    # Each trial starts elsewhere, lest one fold that hides a gain should stop all the trials that have it.
    order, folds = np.roll(np.arange(count), -trial_id), list[Metrics]()
    for fold in order[:-1]:
        folds.append(scorer.metrics(params, await scorer.run(fits, name, params, scorer.folds[fold]), full))
        so_far = across_folds(folds) | of_full
        if not objective.directions.keys() <= so_far.keys():
            return None  # finishing it tells what is missing
        expected, margin = forecast(fold_scores(objective, so_far, folds), rivals[:, order])
        is_behind = expected + margin <= rivals.mean(axis=1).max()
        if is_behind and (not for_front or _is_dominated(objective, so_far, folds, leaders, order, ranked)):
            return Measurement(objective.sign * expected, {}, extra={"folds_run": len(folds)})
    return None


def _is_dominated(
    objective: Objective,
    so_far: Metrics,
    folds: list[Metrics],
    leaders: list[Trial],
    order: np.ndarray,
    ranked: Sequence[Trial],
) -> bool:
    """Whether one finished trial beats a hopeful forecast of every metric."""
    hopes = {}
    for name, sign in objective.directions.items():
        rivals = np.array([[(trial.metrics | fold)[name] for fold in fold_metrics(trial)] for trial in leaders])
        hopes[name] = sum(forecast(sign * np.array([(so_far | fold)[name] for fold in folds]), sign * rivals[:, order]))
    signs = objective.directions.items()
    return any(all(sign * trial.metrics[name] >= hopes[name] for name, sign in signs) for trial in ranked)


def forecast(scores: np.ndarray, rivals: np.ndarray) -> tuple[float, float]:
    """A trial's mean over all folds, from its first few, and the margin that it beats with `LEAST_CHANCE`.

    A score is taken as the trial's level, plus the fold's, plus noise. The rivals, a row each, show the last two.
    This forecasts a mean over these very folds, so it does not matter that they overlap.
    """
    from scipy.special import stdtrit

    (n_rivals, count), done = rivals.shape, len(scores)
    paired = rivals - rivals.mean(axis=0)
    freedom = (n_rivals - 1) * (count - 1)
    variance = np.square(paired - paired.mean(axis=1, keepdims=True)).sum() / freedom * (1 + 1 / n_rivals)
    expected = rivals.mean(axis=0).mean() + (scores - rivals.mean(axis=0)[:done]).mean()
    return float(expected), float(stdtrit(freedom, 1 - LEAST_CHANCE) * np.sqrt(variance * (1 / done - 1 / count)))
