"""From the winner to a tested tree of groups on the searched rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blindtune.constants import (
    DIMENSIONS,
    LOOKED_INTO,
    NEIGHBORS,
    RARE_ROWS,
    SECOND_LOOK,
    TRIES,
)
from blindtune.contracts import Fits, all_in_order
from blindtune.maps.stored import Map
from blindtune.metrics.groups import adjusted_rand, by_size, majority
from blindtune.model import Params, Trial
from blindtune.modes.cluster import placing
from blindtune.modes.cluster.predict import Known
from blindtune.modes.cluster.search import tasks as search_tasks
from blindtune.modes.cluster.search.rows import Context, View
from blindtune.modes.cluster.search.scoring import Scorer, witnessed_scores
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.tree import steadying, tasks
from blindtune.modes.cluster.tree.answers import other_answers
from blindtune.modes.cluster.tree.levels import nest, parents, with_parts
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

    def unproven(self) -> "Tree":
        tiers = [replace(own, p_values=[1.0] * len(own.p_values)) for own in self.tiers]
        return replace(self, tiers=tiers, p_value=1.0)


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
        levels: list[np.ndarray] = [labels]
        trials: list[Trial | None] = [self._winner]
        if self._own.refine:
            labels = await self._steadied(np.array([labels, *refits]), graph.neighbors)
            inside = await self._look_inside(labels, graph.distances)
            answers = await other_answers(fits, self._scorer, ranked, self._winner, labels, graph.neighbors)
            levels = with_parts(nest(labels, answers.labels, answers.worths, graph.neighbors), labels, inside)
            trials = [self._winner if own is labels else answers.reaching(own) for own in levels]
        splits = await self._splits(levels, trials, clearest_trial)
        recurrences = await all_in_order(
            self._recurrence(own, trial, labels, refits) for own, trial in zip(levels, trials, strict=True)
        )

        level = 1 + next(depth for depth, own in enumerate(levels) if own is labels)
        tiers, tries = list[Tier](), TRIES * len(levels)
        for depth, trial in enumerate(trials):
            above = parents(levels, depth)
            inherited = [1.0 if parent is None else tiers[-1].p_values[parent] for parent in above]
            p_values = _nearest_splits(splits[depth], tries, inherited)
            recurrence = recurrences[depth]
            if depth >= level:  # an only child is its parent, whichever fits its level was held against
                recurrence = [
                    tiers[-1].recurrence[parent] if parent is not None and above.count(parent) == 1 else own
                    for parent, own in zip(above, recurrence, strict=True)
                ]
            tiers.append(Tier(levels[depth], above, p_values, recurrence, trial.trial_id if trial else None))
        best = min(clearest(adjusted(own)) for own in splits)
        known = Known(
            tree=np.array([majority(levels[-1], own) for own in levels], np.int32),
            level=level,
            labels=levels[-1],
            confidence=steadying.confidence(labels, refits),
            reach=placing.reaches(graph.distances, levels[-1]),
        )
        return Tree(tiers, level, min(1.0, best * tries), best, known, embedding, found, refits)

    async def _steadied(self, fits: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        """A refit may merge what won the search. The witnesses can tell, though not in a field."""
        if not self._scorer.protocol.witnessed or self.recipe.noise == "field":
            return steadying.steadied(fits, np.ones(len(fits)))
        agreements = (await self._scorer.witnesses(self._fits)).agreement(fits)
        return steadying.steadied(fits, witnessed_scores(fits, agreements, neighbors))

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

    async def _look_inside(self, labels: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The parts that a fit on more of a group's rows finds beyond a gap. The other searched rows get -1."""
        context, inside = self._context, np.full_like(labels, -1)
        others = np.setdiff1d(np.arange(len(context.pool)), context.sampled)
        if not len(others) or labels.max() < 0:
            return inside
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

        for group, parts in zip(groups, await all_in_order(map(divide, groups)), strict=True):
            inside[labels == group] = np.where(parts > 0, inside.max() + parts, -1)
        return by_size(inside)

    async def _splits(
        self, levels: list[np.ndarray], trials: list[Trial | None], clearest_trial: Trial
    ) -> list[list[Split]]:
        """Each level in its trial's preparation. If none shows a gap there, in that of the clearest finalist.

        That choice is among those that `TRIES` allows for.
        """
        in_field = self.recipe.noise == "field"

        async def tested(depth: int, trial: Trial) -> list[Split]:
            view = View(self._scorer.protocol.recipe(trial.params).preparation)
            arguments = view, levels[depth], parents(levels, depth), in_field, True
            return (await self._fits.compute(search_tasks.split_groups, *arguments)).splits

        splits = await all_in_order(tested(depth, trial or self._winner) for depth, trial in enumerate(trials))
        if min(clearest(adjusted(own, TRIES * len(levels))) for own in splits) <= self._own.alpha:
            return splits
        again = await all_in_order(tested(depth, clearest_trial) for depth in range(len(levels)))
        return [min(both, key=lambda own: clearest(adjusted(own))) for both in zip(splits, again, strict=True)]

    async def _recurrence(
        self, labels: np.ndarray, trial: Trial | None, recommended: np.ndarray, refits: list[np.ndarray]
    ) -> list[float]:
        """A coarser group comes back if the refits keep its border, and a finer one if its own trial's fits do."""
        if labels.max() < recommended.max():
            refits = [steadying.in_terms_of(labels, own) for own in refits]
        found = steadying.recurrence(labels, refits)
        if trial and labels.max() > recommended.max():
            again = await self._scorer.on(self._fits, trial.params, self._scorer.subsets("fresh"))
            found = np.maximum(found, steadying.recurrence(labels, [fit.labels for fit in again]))
        return found.tolist()


def _nearest_splits(splits: list[Split], tries: int, inherited: list[float]) -> list[float]:
    """Each group's p-value against its nearest sibling. An only child has its parent's."""
    p_values = list(inherited)
    for split in sorted(adjusted(splits, tries), key=lambda own: own.tie):
        for group in {split.first, split.second} - {-1}:
            p_values[group] = split.p_value
    return p_values
