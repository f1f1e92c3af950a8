"""Starfold's protocol: settings are scored on subsets, perhaps against a null table, and the leaders meet again.

It also serves any objective other than the default score.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import prediction_scores
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.modes.cluster.findings import Finalist
from blindtune.modes.cluster.search.scoring import Candidate, Problem, Scorer, Subset
from blindtune.modes.cluster.search.space import Recipe, choices
from blindtune.objective import Objective
from blindtune.space import Parameter, Space

STARFOLD_OBJECTIVE = Objective(
    weights=dict.fromkeys(("prediction_agreement", "coverage", "modularity"), 1.0), combine="geometric"
)


def starfold_space(rows: int, share: float) -> Space:
    low, high = (round(size / share) for size in (5, min(max(50, rows // 20), 1023)))
    parameters = {
        "n_neighbors": Parameter(type="int", low=5, high=100, log=True),
        "min_dist": Parameter(type="float", low=0, high=0.5),
        "n_components": Parameter(type="int", low=2, high=10),
        "min_cluster_size": Parameter(type="int", low=low, high=high, log=True),
        "min_samples": Parameter(type="float", low=0.05, high=1, log=True, share_of="min_cluster_size"),
        "cluster_selection_method": choices("eom", "leaf"),
    }
    return Space(parameters, "Starfold's space")


def measure(fits: Sequence[Candidate]) -> Metrics:
    agreement, coverage = prediction_scores([fit.labels for fit in fits], [fit.fitted for fit in fits])
    means = {name: fmean(fit.metrics[name] for fit in fits) for name in fits[0].metrics}
    return {"prediction_agreement": agreement, "coverage": coverage} | means


class SubsetScorer(Scorer):
    def __init__(self, problem: Problem, n_subsets: int, fraction: float, null: str | None = None) -> None:
        super().__init__(problem, null)
        self.n_subsets, self.fraction = n_subsets, fraction

    def subsets(self, name: str = "search") -> list[Subset]:
        return [(f"{name} {index}", self.fraction) for index in range(self.n_subsets)]

    async def on(self, fits: Fits, params: Params, subsets: Sequence[Subset]) -> list[Candidate]:
        return [fit for (fit,) in await all_in_order(self.fit(fits, [params], subset) for subset in subsets)]

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        done = await self.on(fits, params, self.subsets())
        folds = [{"fold": f"subset_{index}", **fit.metrics} for index, fit in enumerate(done)]
        return self._measurement(params, measure(done), folds)

    async def preview(self, fits: Fits, params: Params) -> float | None:
        return self.problem.objective.score(measure(await self.on(fits, params, self.subsets()[:2])))

    async def fit_ahead(self, fits: Fits, settings: Sequence[Params]) -> None:
        await all_in_order(self.fit(fits, settings, subset) for subset in self.subsets())

    async def candidate(self, fits: Fits, params: Params) -> Candidate:
        return (await self.on(fits, params, self.subsets()[:1]))[0]

    def _recipe(self, params: Params, subset: Subset) -> Recipe:
        """Starfold scores HDBSCAN's own labels."""
        return self.problem.recipe(({"noise": "keep"} if subset else {}) | params)


class GapScorer(SubsetScorer):
    """The score less the same setting's score on a null table."""

    def __init__(self, problem: Problem, n_subsets: int, fraction: float, null: str | None = None) -> None:
        super().__init__(problem, n_subsets, fraction, null)
        self._rival = SubsetScorer(problem, n_subsets, fraction, f"gap of {null or 'the table'}")

    async def fit_ahead(self, fits: Fits, settings: Sequence[Params]) -> None:
        await all_in_order([super().fit_ahead(fits, settings), self._rival.fit_ahead(fits, settings)])

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        both = [super().evaluate(fits, trial_id, params), self._rival.evaluate(fits, trial_id, params)]
        table, null = await all_in_order(both)
        gap = table.score - null.score
        metrics = table.metrics | {"table_score": table.score, "copy_score": null.score, "gap": gap}
        return Measurement(gap, metrics, table.fold_summaries, table.extra)

    async def preview(self, fits: Fits, params: Params) -> float | None:
        table, null = await all_in_order([super().preview(fits, params), self._rival.preview(fits, params)])
        return None if table is None or null is None else table - null


async def rescore(
    fits: Fits, scorer: SubsetScorer, trials: Sequence[Trial], top: int, n_nulls: int
) -> tuple[Trial, list[Finalist]]:
    """The best of many noisy scores is too high, so the `top` trials and the defaults meet again, on new subsets and
    new null tables. Gives the winner, and all finalists with the winner first and any that broke a constraint last."""
    objective = scorer.problem.objective
    ranked = objective.ranked(trials)
    if not top:
        return ranked[0], []
    # Settings with the very same score gave the same groups.
    leaders = list({trial.score: trial for trial in reversed(ranked)}.values())[::-1][:top]
    leaders += [trials[0]] * (trials[0].status == "ok" and trials[0] not in leaders)
    nulls = (None, *(f"fresh {number}" for number in range(n_nulls)))
    scorers = [SubsetScorer(scorer.problem, scorer.n_subsets, scorer.fraction, null) for null in nulls]

    async def again(trial: Trial) -> tuple[Trial, Finalist, np.ndarray]:
        fitted = await all_in_order(fresh.on(fits, trial.params, fresh.subsets("fresh")) for fresh in scorers)
        scores, *on_nulls = (_jackknifed(objective, subsets) for subsets in fitted)
        gaps = scores - np.mean(on_nulls, axis=0) if on_nulls else None
        finalist = Finalist(trial_id=trial.trial_id, fresh_score=scores[0], fresh_gap=None if gaps is None else gaps[0])
        return (
            trial,
            finalist,
            objective.sign * (gaps if isinstance(scorer, GapScorer) and gaps is not None else scores),
        )

    results = sorted(await all_in_order(map(again, leaders)), key=lambda found: (not found[0].feasible, -found[2][0]))
    winner, first, best = results[0]
    return winner, [first, *(_behind(finalist, best - merits) for _, finalist, merits in results[1:])]


def _jackknifed(objective: Objective, subsets: list[Candidate]) -> np.ndarray:
    """The score; then the same with each subset left out in turn."""
    left_out = range(len(subsets)) if len(subsets) > 2 else ()
    selections = [subsets, *(subsets[:index] + subsets[index + 1 :] for index in left_out)]
    return np.array([objective.score(measure(selection)) for selection in selections])


def _behind(finalist: Finalist, leads: np.ndarray) -> Finalist:
    whole, *parts = map(float, leads)
    variance = (len(parts) - 1) * fmean((part - fmean(parts)) ** 2 for part in parts) if parts else None
    return finalist.model_copy(update={"behind": whole, "standard_error": variance and variance**0.5})
