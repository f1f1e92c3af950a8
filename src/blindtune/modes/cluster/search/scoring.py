"""Scoring a setting on all searched rows or on subsets, of the table, of a null table, or of both."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from blindtune.constants import MODULARITY_WEIGHT
from blindtune.contracts import Evaluator, Fits, all_in_order
from blindtune.metrics.groups import count_groups, modularity, prediction_scores, undirected_edges
from blindtune.model import Measurement, Metrics, Params
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import Subset, View
from blindtune.modes.cluster.search.space import Recipe
from blindtune.modes.cluster.search.witnesses import Witnesses, call_witnesses
from blindtune.objective import Objective
from blindtune.seeds import derive_seed
from blindtune.space import identity

WITNESSED = Objective(weights={"witness_agreement": 1.0, "modularity": MODULARITY_WEIGHT}, combine="geometric")
STARFOLD = Objective(
    weights=dict.fromkeys(("prediction_agreement", "coverage", "modularity"), 1.0), combine="geometric"
)
DIRECTIONS = WITNESSED.directions | STARFOLD.directions | {"n_groups": 1, "noise_fraction": -1}


@dataclass(frozen=True)
class Protocol:
    """How a study turns params into fits, and fits into a score."""

    recipe: Callable[[Params], Recipe]
    objective: Objective
    preparations: Sequence[str]
    few_columns: bool
    n_subsets: int
    share: float
    """Of the table's rows, those that are searched."""
    fraction: float
    seed: int

    @property
    def needs(self) -> set[str]:
        return set(self.objective.needs(DIRECTIONS))

    @property
    def witnessed(self) -> bool:
        return is_witnessed(self.objective)


def is_witnessed(objective: Objective) -> bool:
    """Whether this is the default score, for which one fit on all searched rows is enough."""
    held_out = {"prediction_agreement", "coverage"} & {*objective.needs(DIRECTIONS)}
    return not held_out and objective.model_dump(exclude={"constraints"}) == WITNESSED.model_dump(
        exclude={"constraints"}
    )


def witnessed_scores(labelings: np.ndarray, agreements: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """The default score of groups that are no trial's."""
    edges, pairs = undirected_edges(neighbors), zip(agreements, labelings, strict=True)
    metrics = ({"witness_agreement": own, "modularity": modularity(labels, edges)} for own, labels in pairs)
    return np.array([WITNESSED.score(own) for own in metrics])


@dataclass(frozen=True)
class Fit:
    labels: np.ndarray
    fitted: np.ndarray
    metrics: Metrics


def measure(fits: Sequence[Fit]) -> Metrics:
    means = {name: fmean(fit.metrics[name] for fit in fits) for name in fits[0].metrics}
    if len(fits) == 1:
        return fits[0].metrics
    agreement, coverage = prediction_scores([fit.labels for fit in fits], [fit.fitted for fit in fits])
    return {"prediction_agreement": agreement, "coverage": coverage} | means


class Scorer(Evaluator):
    def __init__(self, protocol: Protocol, null: str | None) -> None:
        self.protocol, self.null = protocol, null
        self.draws = [None] if protocol.witnessed else self.subsets("search")
        self._witnesses: asyncio.Future[Witnesses] | None = None
        self._done: dict[tuple[str | None, str], Fit] = {}

    def subsets(self, name: str) -> list[str | None]:
        return [f"{name} {index}" for index in range(self.protocol.n_subsets)]

    def map_arguments(self, params: Params, draw: str | None) -> tuple[Subset, Params, int]:
        recipe = self.protocol.recipe(params)
        seed = derive_seed(self.protocol.seed, "map", draw or "")
        return Subset(View(recipe.preparation, self.null), draw), recipe.umap, seed

    def witnesses(self, fits: Fits) -> asyncio.Future[Witnesses]:
        """They are called once, and at once, so that they work while the first maps are fitted."""
        views = [View(name, self.null) for name in self.protocol.preparations]
        self._witnesses = self._witnesses or asyncio.ensure_future(
            call_witnesses(fits, views, self.protocol.few_columns)
        )
        return asyncio.shield(self._witnesses)

    async def cut(self, fits: Fits, settings: Sequence[Params], draw: str | None) -> list[Fit]:
        """Settings that all share one map."""
        if new := [params for params in settings if (draw, identity(params)) not in self._done]:
            found = await self._cut(fits, new, draw)
            self._done |= {(draw, identity(params)): fit for params, fit in zip(new, found, strict=True)}
        return [self._done[draw, identity(params)] for params in settings]

    async def _cut(self, fits: Fits, settings: Sequence[Params], draw: str | None) -> list[Fit]:
        protocol, (subset, umap, seed) = self.protocol, self.map_arguments(settings[0], draw)
        witnesses = self.witnesses(fits) if "witness_agreement" in protocol.needs else None
        embedding = (await fits.fit(tasks.map_subset, subset, umap, seed)).map if umap else None
        # Starfold scores HDBSCAN's own labels, with the sizes as they stand. Our score is of the groups that users get.
        share = protocol.share * (protocol.fraction if draw and protocol.witnessed else 1)
        cuts = [
            tasks.Cut(hdbscan=protocol.recipe(params).hdbscan_on(share), noise=self._noise(params))
            for params in settings
        ]
        cut = await fits.compute(tasks.cut_subset, subset, embedding, cuts)
        agreements = (await witnesses).agreement(cut.labels) if witnesses else None
        found = []
        for place, labels in enumerate(cut.labels):
            own = labels[cut.fitted]
            metrics: Metrics = {} if agreements is None else {"witness_agreement": float(agreements[place])}
            metrics |= {"modularity": cut.modularity[place], "n_groups": count_groups(own)}
            found.append(Fit(labels, cut.fitted, metrics | {"noise_fraction": float((own < 0).mean())}))
        return [found[place] for place in cut.results]

    def _noise(self, params: Params) -> str:
        return self.protocol.recipe(params).noise if self.protocol.witnessed else params.get("noise", "keep")

    async def on(self, fits: Fits, params: Params, draws: Sequence[str | None]) -> list[Fit]:
        return [fit for (fit,) in await all_in_order(self.cut(fits, [params], draw) for draw in draws)]

    async def labels(self, fits: Fits, params: Params) -> np.ndarray:
        return (await self.cut(fits, [params], self.draws[0]))[0].labels

    async def sweep(self, fits: Fits, settings: Sequence[Params]) -> None:
        """Cut one map in many ways at once, ahead of `evaluate`."""
        await all_in_order(self.cut(fits, settings, draw) for draw in self.draws)

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        own = [self._done.get((draw, identity(params))) for draw in self.draws]
        done = list(filter(None, own)) if all(own) else await self.on(fits, params, self.draws)
        metrics = measure(done)
        folds = [{"fold": f"subset_{index}", **fit.metrics} for index, fit in enumerate(done) if len(done) > 1]
        held = self.protocol.recipe(params).overrides()
        extra = {"_held": {name: value for name, value in held.items() if name not in params}}
        return Measurement(self.protocol.objective.score(metrics), metrics, folds, extra)

    async def preview(self, fits: Fits, params: Params) -> float | None:
        if len(self.draws) == 1:
            return None
        return self.protocol.objective.score(measure(await self.on(fits, params, self.draws[:2])))


class GapScorer(Scorer):
    """The score less the same setting's score on a null table."""

    def __init__(self, protocol: Protocol, null: str | None) -> None:
        super().__init__(protocol, null)
        self._rival = Scorer(protocol, f"gap of {null or 'the table'}")

    async def sweep(self, fits: Fits, settings: Sequence[Params]) -> None:
        await all_in_order([super().sweep(fits, settings), self._rival.sweep(fits, settings)])

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        own, rival = await all_in_order(
            [super().evaluate(fits, trial_id, params), self._rival.evaluate(fits, trial_id, params)]
        )
        gap = own.score - rival.score
        metrics = own.metrics | {"table_score": own.score, "copy_score": rival.score, "gap": gap}
        return Measurement(gap, metrics, own.fold_summaries, own.extra)

    async def preview(self, fits: Fits, params: Params) -> float | None:
        own, rival = await all_in_order([super().preview(fits, params), self._rival.preview(fits, params)])
        return None if own is None or rival is None else own - rival
