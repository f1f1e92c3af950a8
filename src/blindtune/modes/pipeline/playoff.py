"""After a search that scored every trial on the same folds, the best few meet again on new ones."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap

from blindtune.contracts import Fits, all_in_order
from blindtune.errors import FitFailed
from blindtune.model import Trial
from blindtune.modes.pipeline.folds import PLAYOFF
from blindtune.modes.pipeline.scoring import Scorer, across_folds, distinct, fold_metrics

LEADERS = 3
PLAYOFF_RUNS = LEADERS * len(PLAYOFF)


async def play_off(scorer: Scorer, fits: Fits, trials: Sequence[Trial], runs: int) -> Trial:
    """The best of the trials that beat trial 0, over the search's folds and a few new ones; else trial 0."""
    objective, base = scorer.objective, trials[0]
    ranked = objective.ranked(trials)
    ahead = distinct(ranked[: ranked.index(base) if base.usable else None])
    leaders = ahead[: runs // len(PLAYOFF)]
    if len(leaders) < 2:
        return ahead[0] if ahead else base
    standings = {}

    async def enter(place: int, trial: Trial) -> None:
        folds = fold_metrics(trial) + await scorer.measure_again(fits, trial, list(map(scorer.fresh, PLAYOFF)))
        metrics = trial.metrics | across_folds(folds)
        standings[place] = (objective.violation(metrics), -objective.sign * objective.score(metrics), place)

    with suppress(FitFailed):  # a leader that fails is out
        await all_in_order(starmap(enter, enumerate(leaders)))
    return leaders[min(standings.values())[-1] if standings else 0]
