"""Scoring a setting on subsets of the table, of a copy, or of both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from blindtune.contracts import Evaluator, Fits, all_in_order
from blindtune.metrics.groups import count_groups, prediction_scores
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.modes.cluster import tasks
from blindtune.modes.cluster.rows import Subset
from blindtune.objective import Objective
from blindtune.seeds import derive_seed
from blindtune.space import identity

STANDARD = Objective(
    weights=dict.fromkeys(("prediction_agreement", "coverage", "modularity"), 1.0), combine="geometric"
)
DIRECTIONS = STANDARD.directions | {"n_groups": 1, "noise_fraction": -1}


@dataclass(frozen=True)
class Recipe:
    """How a study turns params into fits, and fits into a score."""

    umap: Callable[[Params], Params]
    hdbscan: Callable[[Params], Params]
    objective: Objective
    n_subsets: int
    seed: int


@dataclass(frozen=True)
class Fit:
    labels: np.ndarray
    """Of all rows: those outside the subset were placed by a vote."""
    fitted: np.ndarray
    modularity: float
    stored: tuple[str, int]
    """The stored result that holds the labels, and their place in it."""

    def summary(self) -> Metrics:
        own = self.labels[self.fitted]
        return {
            "modularity": self.modularity,
            "n_groups": count_groups(own),
            "noise_fraction": float((own < 0).mean()),
        }


def measure(fits: Sequence[Fit]) -> Metrics:
    agreement, coverage = prediction_scores([fit.labels for fit in fits], [fit.fitted for fit in fits])
    summaries = [fit.summary() for fit in fits]
    means = {name: fmean(summary[name] for summary in summaries) for name in summaries[0]}
    return {"prediction_agreement": agreement, "coverage": coverage} | means


def best_standard_score(trials: Sequence[Trial]) -> float:
    """Whatever the user's objective, so that a threshold on it keeps its meaning."""
    return max((STANDARD.score(trial.metrics) for trial in trials if trial.status == "ok"), default=0.0)


class Scorer(Evaluator):
    def __init__(self, recipe: Recipe, copy: str | None, draw: str) -> None:
        self.recipe, self.copy, self._draw = recipe, copy, draw
        self._swept: dict[str, list[Fit]] = {}

    async def cut(self, fits: Fits, settings: Sequence[Params], index: int) -> list[Fit]:
        """One subset under settings that all share one map."""
        subset, seed = (
            Subset(self.copy, self._draw, index),
            derive_seed(self.recipe.seed, "map", self._draw, index),
        )
        mapped = await fits.fit(tasks.map_subset, subset, self.recipe.umap(settings[0]), seed)
        arguments = subset, mapped["map"], list(map(self.recipe.hdbscan, settings))
        result, key = await fits.compute(tasks.cut_subset, *arguments), fits.key(tasks.cut_subset, *arguments)
        return [
            Fit(result["labels"][place], result["fitted"], result["modularity"][place], (key, place))
            for place in range(len(settings))
        ]

    async def subsets(self, fits: Fits, params: Params, count: int | None = None) -> list[Fit]:
        if identity(params) in self._swept:
            return self._swept[identity(params)][:count]
        indices = range(count or self.recipe.n_subsets)
        return [fit for (fit,) in await all_in_order(self.cut(fits, [params], index) for index in indices)]

    async def sweep(self, fits: Fits, settings: Sequence[Params]) -> None:
        """Cut one map in many ways at once, ahead of `evaluate`."""
        by_subset = await all_in_order(self.cut(fits, settings, index) for index in range(self.recipe.n_subsets))
        self._swept |= {identity(params): list(own) for params, *own in zip(settings, *by_subset, strict=True)}

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        own = await self.subsets(fits, params)
        metrics = measure(own)
        folds: list[dict[str, Any]] = [{"fold": f"subset_{n}"} | fit.summary() for n, fit in enumerate(own)]
        return Measurement(self.recipe.objective.score(metrics), metrics, folds, {"_fits": [fit.stored for fit in own]})

    async def preview(self, fits: Fits, params: Params) -> float:
        return self.recipe.objective.score(measure(await self.subsets(fits, params, 2)))


class GapScorer(Scorer):
    """The score less the same setting's score on a copy."""

    def __init__(self, recipe: Recipe, copy: str | None, draw: str) -> None:
        super().__init__(recipe, copy, draw)
        self._rival = Scorer(recipe, f"gap of {copy or 'the table'}", draw)

    async def sweep(self, fits: Fits, settings: Sequence[Params]) -> None:
        await all_in_order([super().sweep(fits, settings), self._rival.sweep(fits, settings)])

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        own, rival = await all_in_order(
            [super().evaluate(fits, trial_id, params), self._rival.evaluate(fits, trial_id, params)]
        )
        gap = own.score - rival.score
        metrics = own.metrics | {"table_score": own.score, "copy_score": rival.score, "gap": gap}
        return Measurement(gap, metrics, own.fold_summaries, own.extra)

    async def preview(self, fits: Fits, params: Params) -> float:
        own, rival = await all_in_order([super().preview(fits, params), self._rival.preview(fits, params)])
        return own - rival
