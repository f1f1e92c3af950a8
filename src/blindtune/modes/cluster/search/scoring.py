"""Fitting settings of any clusterer, and scoring their groups against the reference clusterings."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from blindtune.contracts import Evaluator, Fits, all_in_order
from blindtune.metrics.groups import count_groups
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.models.clusterers import MIXTURE_AXES
from blindtune.models.hdbscan import scaled_sizes
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import Sample, View
from blindtune.modes.cluster.search.space import GROUP_COUNTS, MIN_SAMPLES, RESOLUTIONS, Recipe, size_range
from blindtune.modes.cluster.selection import References
from blindtune.objective import Objective
from blindtune.seeds import derive_seed
from blindtune.space import identity

DEFAULT_OBJECTIVE = Objective(weights={"witness_agreement": 1.0, "modularity": 0.3}, combine="geometric")
"""Every reference agrees on the coarsest split, and modularity alone tears groups up. A little finds the level."""
DIRECTIONS = DEFAULT_OBJECTIVE.directions | {
    "prediction_agreement": 1,
    "coverage": 1,
    "n_groups": 1,
    "noise_fraction": -1,
}
SHAPE_COLUMNS = 3
"""Up to this many columns, groups may be rings and spirals."""
SIZES = 7
"""The values of `min_cluster_size` with which each map is cut. Each is about twice the last."""
Subset = tuple[str, float] | None


def is_default_score(objective: Objective) -> bool:
    """With any weights and constraints. For this score, one fit on all searched rows is enough."""
    same_form = objective.directions == DEFAULT_OBJECTIVE.directions and objective.combine == "geometric"
    held_out = {"prediction_agreement", "coverage"} & {*objective.needs(DIRECTIONS)}
    return same_form and objective.maximize and not objective.score_offset and not held_out


@dataclass(frozen=True)
class Problem:
    """What is searched, and how params become fits."""

    sample: Sample
    shape: tuple[int, int]
    """The sample's rows and columns."""
    preparations: Sequence[str]
    recipe: Callable[[Params], Recipe]
    objective: Objective
    seed: int
    fixed: Params = field(default_factory=dict)
    """What all its trials share: the batch correction that gave the sample."""

    def trials_among(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if self.fixed.items() <= trial.params.items()]

    def reference_points(self) -> list[Params]:
        """Leiden and Gaussian mixtures on each preparation, from coarse to fine."""
        counts = [count for count in GROUP_COUNTS if count == 2 or MIXTURE_AXES * count < self.shape[0]]
        settings = [{"clusterer": "leiden", "resolution": resolution} for resolution in RESOLUTIONS]
        settings += [{"clusterer": "mixture", "n_clusters": count} for count in counts]
        return [{"preparation": name} | setting for name in self.preparations for setting in settings]


@dataclass(frozen=True)
class Candidate:
    labels: np.ndarray
    metrics: Metrics
    fitted: np.ndarray


class Scorer(Evaluator):
    def __init__(self, problem: Problem, null: str | None = None) -> None:
        self.problem, self.null = problem, null
        self.also_cut: Callable[[Params], Sequence[Params]] = lambda params: ()
        """Further settings to cut on a trial's map at once, since they share HDBSCAN's tree."""
        self._references: asyncio.Future[References] | None = None
        self._done: dict[tuple[Subset, str], Candidate] = {}

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        await self.fit_ahead(
            fits, [params, *self.also_cut(params)] if (None, identity(params)) not in self._done else []
        )
        return self._measurement(params, (await self.candidate(fits, params)).metrics)

    async def fit_ahead(self, fits: Fits, settings: Sequence[Params]) -> None:
        """Many settings at once, ahead of `evaluate`."""
        await self.fit(fits, settings, None)

    async def candidate(self, fits: Fits, params: Params) -> Candidate:
        """The fit by which a trial is compared with the others."""
        return (await self.fit(fits, [params], None))[0]

    async def fit(self, fits: Fits, settings: Sequence[Params], subset: Subset) -> list[Candidate]:
        new = {key: params for params in settings if (subset, key := identity(params)) not in self._done}
        await all_in_order(self._fit_batch(fits, batch, subset) for batch in self._batches(list(new.values())))
        return [self._done[subset, identity(params)] for params in settings]

    def references(self, fits: Fits) -> asyncio.Future[References]:
        """They are fitted once, and at once, so that they work while the first maps are made."""
        self._references = self._references or asyncio.ensure_future(self._fit_references(fits))
        return asyncio.shield(self._references)

    def view(self, recipe: Recipe, subset: Subset = None) -> View:
        return View(self.problem.sample, recipe.preparation, self.null, subset)

    def map_seed(self, subset: Subset = None) -> int:
        return derive_seed(self.problem.seed, "map", subset[0] if subset else "")

    async def mapped(self, fits: Fits, recipe: Recipe, subset: Subset = None) -> np.ndarray | None:
        if not recipe.umap:
            return None
        return (await fits.fit(tasks.map_rows, self.view(recipe, subset), recipe.umap, self.map_seed(subset))).map

    async def cut(self, fits: Fits, recipes: Sequence[Recipe], subset: Subset = None) -> tasks.Cuts:
        """Recipes that share a map and a clusterer."""
        first, share = recipes[0], self.problem.shape[0] / recipes[0].table_rows
        cuts = [tasks.Cut(arguments=scaled_sizes(recipe.arguments, share), noise=recipe.noise) for recipe in recipes]
        mapped = await self.mapped(fits, first, subset)
        return await fits.compute(tasks.cut_rows, self.view(first, subset), mapped, first.clusterer, cuts)

    def _recipe(self, params: Params, subset: Subset) -> Recipe:
        return self.problem.recipe(params)

    def _measurement(self, params: Params, metrics: Metrics, folds: Sequence[Params] = ()) -> Measurement:
        held = {name: value for name, value in self.problem.recipe(params).overrides().items() if name not in params}
        return Measurement(self.problem.objective.score(metrics), metrics, list(folds), {"_held": held})

    def _batches(self, settings: Sequence[Params]) -> list[list[Params]]:
        batches = defaultdict[str, list[Params]](list)
        for params in settings:
            recipe = self.problem.recipe(params)
            batches[identity([_family(recipe), recipe.umap])].append(params)
        return list(batches.values())

    async def _fit_batch(self, fits: Fits, settings: Sequence[Params], subset: Subset) -> None:
        references = self.references(fits) if "witness_agreement" in self.problem.objective.needs(DIRECTIONS) else None
        recipes = [self._recipe(params, subset) for params in settings]
        cuts = await self.cut(fits, recipes, subset)
        agreed = (
            await fits.compute(tasks.agree, cuts.labels, await references, _family(recipes[0])) if references else None
        )
        for params, place in zip(settings, cuts.results, strict=True):
            labels = cuts.labels[place][cuts.fitted]
            metrics: Metrics = {"witness_agreement": agreed.agreements[place]} if agreed else {}
            metrics |= {"modularity": cuts.modularity[place], "n_groups": count_groups(labels)}
            metrics["noise_fraction"] = float(np.mean(labels < 0))
            self._done[subset, identity(params)] = Candidate(cuts.labels[place], metrics, cuts.fitted)

    async def _fit_references(self, fits: Fits) -> References:
        problem = self.problem
        families = [list(map(problem.recipe, batch)) for batch in self._batches(problem.reference_points())]
        plain = [name for name in problem.preparations if "+" not in name and problem.shape[1] <= SHAPE_COLUMNS]
        cuts = await all_in_order(self.cut(fits, recipes) for recipes in [*families, *map(self._shape_recipes, plain)])
        shapes = [labels for cut in cuts[len(families) :] for labels in cut.labels[cut.results] if labels.max() > 0]
        labelings = [cut.labels for cut in cuts[: len(families)]]
        return References(
            labels=np.vstack(labelings),
            families=[_family(recipes[0]) for recipes, found in zip(families, labelings, strict=True) for _ in found],
            shapes=np.array(shapes, np.int32).reshape(-1, labelings[0].shape[1]),
        )

    def _shape_recipes(self, preparation: str) -> list[Recipe]:
        rows = self.problem.shape[0]
        base = {"preparation": preparation, "clusterer": "hdbscan", "reducer": "none", "noise": "place"}
        sizes = np.unique(np.geomspace(*size_range(rows), SIZES).round().astype(int)).tolist()
        points = (base | {"min_cluster_size": size, "min_samples": MIN_SAMPLES[0]} for size in sizes)
        return [self.problem.recipe(point).model_copy(update={"table_rows": rows}) for point in points]


def _family(recipe: Recipe) -> str:
    return f"{recipe.clusterer} on {recipe.preparation}"
