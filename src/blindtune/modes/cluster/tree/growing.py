"""From the winner to a tested tree of groups on the searched rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.maps.stored import Map
from blindtune.metrics.groups import adjusted_rand, by_size, count_groups, majority, modularity, undirected_edges
from blindtune.model import Params, Trial
from blindtune.modes.cluster import placing
from blindtune.modes.cluster.constants import (
    DIMENSIONS,
    DISTINCT,
    LEVEL_SCORE,
    LOOKED_INTO,
    NEIGHBORS,
    RARE_ROWS,
    SECOND_LOOK,
    TRIES,
)
from blindtune.modes.cluster.predict import Known
from blindtune.modes.cluster.search import tasks as search_tasks
from blindtune.modes.cluster.search.finalists import distinct
from blindtune.modes.cluster.search.rows import Context, View
from blindtune.modes.cluster.search.scoring import Scorer
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.tree import steadying, tasks
from blindtune.modes.cluster.tree.levels import Layer, nest, parents
from blindtune.modes.cluster.tree.splits import Split, adjusted, clearest
from blindtune.seeds import derive_seed


@dataclass(frozen=True)
class Tier:
    """One level of the tree."""

    labels: np.ndarray
    parents: list[int | None]
    p_values: list[float]
    recurrence: list[float]
    trial_id: int | None


@dataclass(frozen=True)
class Tree:
    tiers: list[Tier]
    level: int
    """The recommended one, from 1."""
    p_value: float
    best_split: float
    known: Known
    embedding: np.ndarray
    fit_labels: np.ndarray
    """Those of the winner's one fit, as HDBSCAN gave them."""
    refits: list[np.ndarray]

    @property
    def labels(self) -> np.ndarray:
        return self.tiers[self.level - 1].labels

    @property
    def transfer(self) -> float:
        return float(np.mean([adjusted_rand(self.labels, own) for own in self.refits]))


class Grower:
    def __init__(self, fits: Fits, scorer: Scorer, context: Context, winner: Trial, own: Cluster) -> None:
        self._fits, self._scorer, self._context, self._winner, self._own = fits, scorer, context, winner, own
        self.recipe = scorer.protocol.recipe(winner.params)
        self.view = View(self.recipe.preparation)

    def plain_map(self, **changes: float) -> Params:
        """The winner's UMAP settings, or usual ones where it has none."""
        usual = {"n_neighbors": NEIGHBORS[0], "n_components": DIMENSIONS, "min_dist": 0.0, "init": "spectral"}
        return (
            self.recipe.umap or usual | {"metric": self.recipe.metric, "n_epochs": self._own.search_epochs}
        ) | changes

    async def grow(self, ranked: Sequence[Trial], clearest_trial: Trial) -> Tree:
        fits, seeds = self._fits, (derive_seed(self._context.seed, "refit", n) for n in range(self._own.refits))
        refits = [own.labels for own in await all_in_order(fits.fit(tasks.refit, self.recipe, seed) for seed in seeds)]
        embedding, found = await self._final_fit()
        graph = await fits.compute(tasks.neighbor_graph, self.view)
        labels = placing.settle_noise(found, (graph.neighbors, graph.distances), self.recipe.noise)
        layers = [first := Layer(labels, self._winner, labels)]
        if self._own.refine:
            labels = steadying.steadied(*await self._scored(np.array([labels, *refits]), graph.neighbors))
            first = Layer(labels, self._winner, labels)
            inside = await self._look_inside(labels, graph.distances)
            layers = nest(first, inside, await self._other_answers(ranked, labels), graph.neighbors)
        levels = [layer.labels for layer in layers]
        splits = await self._splits(layers, clearest_trial)
        recurrences = await all_in_order(self._recurrence(layer, labels, refits) for layer in layers)

        tiers, tries = list[Tier](), TRIES * len(layers)
        for depth, layer in enumerate(layers):
            above = parents(levels, depth)
            inherited = [1.0 if parent is None else tiers[-1].p_values[parent] for parent in above]
            p_values = _nearest_splits(splits[depth], tries, inherited)
            reached = layer.trial and adjusted_rand(layer.labels, layer.drawn) >= DISTINCT
            tiers.append(
                Tier(
                    layer.labels,
                    above,
                    p_values,
                    recurrences[depth],
                    layer.trial.trial_id if layer.trial and reached else None,
                )
            )
        best = min(clearest(adjusted(own)) for own in splits)
        level = 1 + next(depth for depth, layer in enumerate(layers) if layer is first)
        known = Known(
            tree=np.array([majority(levels[-1], own) for own in levels], np.int32),
            level=level,
            labels=levels[-1],
            confidence=steadying.confidence(labels, refits),
            reach=placing.reaches(graph.distances, levels[-1]),
        )
        return Tree(tiers, level, min(1.0, best * tries), best, known, embedding, found, refits)

    async def _scored(self, fits: np.ndarray, neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A refit may merge what won the search. The witnesses can tell, though not in a field."""
        protocol, edges = self._scorer.protocol, undirected_edges(neighbors)
        if not protocol.witnessed or self.recipe.noise == "field":
            return fits, np.ones(len(fits))
        metrics = zip((await self._scorer.witnesses(self._fits)).agreement(fits), fits, strict=True)
        scores = [{"witness_agreement": own, "modularity": modularity(fit, edges)} for own, fit in metrics]
        return fits, np.array([protocol.objective.score(own) for own in scores])

    async def _final_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """On all searched rows. Under the default score, the search has made this map already."""
        fits, (subset, umap, seed) = self._fits, self._scorer.map_arguments(self._winner.params, None)
        mapped: Map = await (
            fits.fit(search_tasks.map_subset, subset, umap, seed)
            if umap
            else fits.compute(tasks.prepared_rows, self.view)
        )
        cut = search_tasks.Cut(hdbscan=self.recipe.hdbscan_on(self._scorer.protocol.share), noise="keep")
        return mapped.map, (await fits.compute(search_tasks.cut_subset, subset, mapped.map, [cut])).labels[0]

    async def _other_answers(
        self, ranked: Sequence[Trial], labels: np.ndarray
    ) -> list[tuple[Trial | None, np.ndarray]]:
        """The best first. The level is no longer in question, so the witnesses count for more than in the score."""
        scorer, in_field = self._scorer, self.recipe.noise == "field"
        alike = [
            trial for trial in distinct(ranked) if (scorer.protocol.recipe(trial.params).noise == "field") == in_field
        ]
        if not scorer.protocol.witnessed:
            return [(trial, await scorer.labels(self._fits, trial.params)) for trial in alike[: len(alike) // 4]]
        least = LEVEL_SCORE * (self._winner.score or 0.0)
        good = [trial for trial in alike if (trial.score or 0.0) >= least]
        good.sort(key=lambda trial: -round((trial.score or 0.0) * trial.metrics["witness_agreement"], 2))
        # A map puts its islands anywhere, so only the witnesses can tell which groups belong together.
        joinings = [] if in_field else (await scorer.witnesses(self._fits)).joinings(labels)
        return [*((None, own) for own in joinings[:1]), *[(t, await scorer.labels(self._fits, t.params)) for t in good]]

    async def _look_inside(self, labels: np.ndarray, distances: np.ndarray) -> np.ndarray | None:
        """The searched rows' groups, divided where a fit on more of a group's rows finds a gap."""
        context = self._context
        others = np.setdiff1d(np.arange(len(context.pool)), context.sampled)
        if not len(others) or labels.max() < 0:
            return None
        known = Known(labels=labels, confidence=np.ones(len(labels)), reach=placing.reaches(distances, labels))
        placed = await self._fits.compute(tasks.place_block, self.view, known, context.pool[others])
        cut = {"min_cluster_size": RARE_ROWS, "min_samples": RARE_ROWS}
        recipe = self.recipe.model_copy(update={"umap": self.plain_map(), "hdbscan": cut, "noise": "place"})
        groups = [group for group in range(labels.max() + 1) if np.sum(labels == group) >= 3 * RARE_ROWS][:LOOKED_INTO]

        async def divide(group: int) -> np.ndarray:
            rng = np.random.default_rng(seed := derive_seed(context.seed, "inside", group))
            sampled = context.sampled[labels == group]
            rows = np.append(sampled, rng.permutation(others[placed.labels == group])[:SECOND_LOOK])
            found = await self._fits.fit(tasks.divide_group, recipe, rows, self._own.alpha / len(groups), seed)
            return np.maximum(found.labels[: len(sampled)], 0)

        divided = labels.copy()
        for group, parts in zip(groups, await all_in_order(map(divide, groups)), strict=True):
            divided[labels == group] = np.where(parts > 0, divided.max() + parts, group)
        return by_size(divided) if count_groups(divided) > count_groups(labels) else None

    async def _splits(self, layers: list[Layer], clearest_trial: Trial) -> list[list[Split]]:
        """Each level in the preparation that drew it. If none shows a gap there, in that of the clearest finalist."""
        levels, in_field = [layer.labels for layer in layers], self.recipe.noise == "field"

        async def tested(depth: int, trial: Trial) -> list[Split]:
            view = View(self._scorer.protocol.recipe(trial.params).preparation)
            arguments = view, levels[depth], parents(levels, depth), in_field, True
            return (await self._fits.compute(search_tasks.split_groups, *arguments)).splits

        splits = await all_in_order(tested(depth, layer.trial or self._winner) for depth, layer in enumerate(layers))
        if min(clearest(adjusted(own, TRIES * len(layers))) for own in splits) <= self._own.alpha:
            return splits
        again = await all_in_order(tested(depth, clearest_trial) for depth in range(len(layers)))
        return [min(both, key=lambda own: clearest(adjusted(own))) for both in zip(splits, again, strict=True)]

    async def _recurrence(self, layer: Layer, recommended: np.ndarray, refits: list[np.ndarray]) -> list[float]:
        """A coarser group comes back if the refits keep its border, and a finer one if its own trial's fits do."""
        if layer.labels.max() < recommended.max():
            refits = [steadying.in_terms_of(layer.labels, own) for own in refits]
        found = steadying.recurrence(layer.labels, refits)
        if layer.trial and layer.labels.max() > recommended.max():
            again = await self._scorer.on(self._fits, layer.trial.params, self._scorer.subsets("fresh"))
            found = np.maximum(found, steadying.recurrence(layer.labels, [fit.labels for fit in again]))
        return found.tolist()


def _nearest_splits(splits: list[Split], tries: int, inherited: list[float]) -> list[float]:
    """Each group's p-value against its nearest sibling. An only child has its parent's."""
    p_values = list(inherited)
    for split in sorted(adjusted(splits, tries), key=lambda own: own.tie):
        for group in {split.first, split.second} - {-1}:
            p_values[group] = split.p_value
    return p_values
