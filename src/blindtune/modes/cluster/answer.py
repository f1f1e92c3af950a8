"""From the winner to the model: its levels, its isolated groups, and a person's edits."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.errors import InputError, listing
from blindtune.features.counts import Genes, encode_counts
from blindtune.features.extract import Features
from blindtune.limits import MIN_ROWS
from blindtune.maps.target import blocks
from blindtune.metrics.groups import by_size
from blindtune.model import Trial
from blindtune.modes.cluster import hints as steering
from blindtune.modes.cluster import tasks
from blindtune.modes.cluster.edits import Edit
from blindtune.modes.cluster.fitting.isolated import with_isolated
from blindtune.modes.cluster.fitting.noise import fill_noise, reaches
from blindtune.modes.cluster.hierarchy import Tree, nest
from blindtune.modes.cluster.model import ClusterModel, Division, Placed, Voters
from blindtune.modes.cluster.search.candidates import Candidates
from blindtune.modes.cluster.search.rows import View
from blindtune.modes.cluster.search.space import Recipe
from blindtune.modes.cluster.spec import Cluster
from blindtune.seeds import derive_seed
from blindtune.tables.table import Counts


@dataclass(frozen=True)
class Dataset:
    """A study's distinct rows, and what it was asked to make of them."""

    features: Features
    sampled: np.ndarray
    """The rows that are searched."""
    pooled: np.ndarray
    """Those that the workers hold."""
    hints: steering.Hints | None
    settings: Cluster
    seed: int

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.features.origin + 1)[1:]


@dataclass(frozen=True)
class Fit:
    """A trial, and its groups of the rows that vote."""

    trial: Trial
    recipe: Recipe
    view: View
    labels: np.ndarray


@dataclass(frozen=True)
class Part:
    """What one search has added to the model: the study's own, or that within a group."""

    rows: np.ndarray
    """Of the voters, among the distinct rows."""
    voters: Voters
    fits: list[Fit]
    """The trial behind each level. A search within a group has one."""
    within: list[int] = field(default_factory=list)
    """The leaves of that group."""
    genes: Genes | None = None


@dataclass(frozen=True)
class Answer:
    tree: Tree
    parts: list[Part]
    matrix: np.ndarray
    """Of all distinct rows, as the model takes them."""
    isolated: tasks.Isolated
    metric: str
    first_level: int
    """The level of the trial around which the others were nested, before any edit."""

    @property
    def fit(self) -> Fit:
        """The one behind `cluster`."""
        return self.parts[0].fits[self.tree.level]

    def model(self, confidences: Sequence[np.ndarray] = ()) -> ClusterModel:
        """`confidences` are of each part's voters."""
        voters = [part.voters for part in self.parts]
        voters = [
            one.model_copy(update={"confidence": new}) for one, new in zip(voters, confidences, strict=False)
        ] or voters
        divisions = [
            Division(leaves=part.within, voters=one, genes=part.genes)
            for part, one in zip(self.parts[1:], voters[1:], strict=True)
        ]
        return ClusterModel(
            voters=voters[0], divisions=divisions, metric=self.metric, tree=self.tree.groups, level=self.tree.level
        )


async def label_rows(fits: Fits, model: ClusterModel, matrix: np.ndarray, errors: np.ndarray | None = None) -> Placed:
    placed = await all_in_order(
        fits.compute(tasks.predict, model, matrix[rows], None if errors is None else errors[rows], int(rows[0]))
        for rows in blocks(np.arange(len(matrix)), matrix)
    )
    return Placed.joined(placed)


class Answerer:
    def __init__(
        self,
        fits: Fits,
        data: Dataset,
        candidates: Candidates,
        search_within: Callable[[Features], Awaitable[Candidates]],
    ) -> None:
        self._fits, self._data, self._candidates, self._search_within = fits, data, candidates, search_within

    async def answer(self, winner: Trial, edits: Sequence[Edit]) -> Answer:
        """Taking another trial starts afresh, so only the edits from the last such one on have an effect."""
        start = max((place for place, edit in enumerate(edits) if edit.trial is not None), default=None)
        answer = await self._around(winner if start is None else self._trial(edits[start]), is_winner=start is None)
        for edit in edits[0 if start is None else start + 1 :]:
            answer = await self._edited(answer, edit)
        return answer

    async def _around(self, trial: Trial, is_winner: bool) -> Answer:
        data, candidates, fits = self._data, self._candidates, self._fits
        recipe, view, labels = await self._fitted(candidates, trial)
        graph = await fits.compute(tasks.neighbor_graph, view)
        hints = data.hints and steering.trusted(labels, data.hints, graph.neighbors)
        groups = by_size(labels)
        if hints and is_winner and data.settings.allows((joined := steering.joined(labels, hints)).max() + 1):
            groups = joined

        others = candidates.where(
            [(candidates.recipe(other).noise == "field") == (recipe.noise == "field") for other in candidates.trials]
        )
        levels: list[tuple[np.ndarray, int | None]] = [(groups, None)]
        isolated = tasks.Isolated(groups=[], distances=graph.distances, nearest_sampled=np.arange(len(labels)))
        if data.settings.refine:
            nesting = asyncio.create_task(
                asyncio.to_thread(nest, groups, others.labels, others.scores, graph.neighbors)
            )
            if not (data.settings.groups or "n_groups" in candidates.scorer.problem.objective.needs(trial.metrics)):
                isolated = await fits.compute(
                    tasks.find_isolated, view, data.features.matrix, data.counts, data.sampled, groups, hints
                )
            levels = await nesting

        def of_voters(labels: np.ndarray) -> np.ndarray:
            return by_size(with_isolated(data.sampled, labels, isolated.groups)[1])

        level_fits = []
        for _, place in levels:
            source = trial if place is None else others.trials[place]
            source_recipe = candidates.recipe(source)
            drawn = labels if place is None else others.labels[place]
            level_fits.append(Fit(source, source_recipe, candidates.scorer.view(source_recipe), of_voters(drawn)))
        nested = [of_voters(labels) for labels, _ in levels]
        tree = Tree.of(nested, [place for _, place in levels].index(None))
        for group, code in enumerate(steering.group_classes(nested[tree.level], hints) if hints else ()):
            tree = tree.named(group, hints.names[code]) if hints and code >= 0 else tree
        rows = with_isolated(data.sampled, labels, isolated.groups)[0]
        voters = _voters(data.features.matrix[rows], nested[-1], isolated.distances, recipe, len(data.sampled))
        return Answer(tree, [Part(rows, voters, level_fits)], data.features.matrix, isolated, recipe.metric, tree.level)

    async def _fitted(self, candidates: Candidates, trial: Trial) -> tuple[Recipe, View, np.ndarray]:
        """On all searched rows. Under the default score, the search has made this fit already."""
        recipe, (candidate,) = candidates.recipe(trial), await candidates.scorer.fit(self._fits, [trial.params], None)
        return recipe, candidates.scorer.view(recipe), candidate.labels

    def _trial(self, edit: Edit) -> Trial:
        for trial in self._candidates.trials:
            if trial.trial_id == edit.trial and trial.metrics["n_groups"]:
                return trial
        raise InputError(f"There is no usable trial {edit.trial} with groups. trials.csv lists the trials.")

    async def _edited(self, answer: Answer, edit: Edit) -> Answer:
        tree = answer.tree
        known = np.unique(tree.cluster[np.concatenate([part.voters.labels for part in answer.parts])]).tolist()
        if unknown := [group for group in edit.groups if group not in known]:
            present = listing([str(group) for group in known if group >= 0], 40)
            raise InputError(f"There is no group {unknown[0]}. The groups are: {present}.")
        if edit.level and edit.level > len(tree.groups):
            raise InputError(f"There is no level {edit.level}. The levels are 1 to {len(tree.groups)}.")
        if edit.split is not None:
            return await self._divided(answer, edit.split)
        tree = replace(tree, level=edit.level - 1) if edit.level else tree.merged(edit.merge) if edit.merge else tree
        for group, name in (edit.name or {}).items():
            tree = tree.named(int(group), name)
        return replace(answer, tree=tree)

    async def _divided(self, answer: Answer, group: int) -> Answer:
        """A search of its own on the group's rows, for which the scales, components and genes are chosen anew."""
        data, tree, matrix = self._data, answer.tree, answer.matrix
        members = np.flatnonzero(tree.cluster[(await label_rows(self._fits, answer.model(), matrix)).leaves] == group)
        if len(members) < MIN_ROWS:
            raise InputError(f"Group {group} has {len(members)} distinct rows, and a search needs {MIN_ROWS}.")
        rng = np.random.default_rng(derive_seed(data.seed, "split"))
        rows, genes = np.sort(rng.permutation(members)[: data.settings.sample_rows]), None
        features, first_column = replace(data.features, matrix=data.features.matrix[rows]), 0
        if features.counts and not features.texts and (features.kind == "components") and features.uncorrected is None:
            genes, scores = _genes_of(data.features, rows)
            first_column, matrix = matrix.shape[1], np.hstack([matrix, scores])
            features = replace(features, matrix=scores[rows], names=genes.names, n_measures=scores.shape[1])

        candidates = await self._search_within(features)
        trial = await candidates.winner(self._fits, data.settings.rescore_top)
        recipe, view, labels = await self._fitted(candidates, trial)
        graph = await self._fits.compute(tasks.neighbor_graph, view)
        labels = by_size(np.maximum(by_size(fill_noise(labels, graph.neighbors)), 0))
        voters = _voters(features.matrix, labels + tree.groups.shape[1] - 1, graph.distances, recipe, len(rows))
        # The group's rows have passed the test of distance already.
        voters = voters.model_copy(update={"reach": np.full_like(voters.reach, np.inf), "first_column": first_column})
        part = Part(rows, voters, [Fit(trial, recipe, view, labels)], sorted(tree.leaves(group)), genes)
        return replace(answer, tree=tree.divided(group, labels.max() + 1), parts=[*answer.parts, part], matrix=matrix)


def _voters(matrix: np.ndarray, leaves: np.ndarray, distances: np.ndarray, recipe: Recipe, n_fitted: int) -> Voters:
    return Voters(
        matrix=matrix,
        labels=leaves,
        confidence=np.ones(len(leaves), np.float32),
        reach=reaches(distances, leaves),
        preparation=recipe.preparation,
        n_measures=recipe.n_measures,
        n_fitted=n_fitted,
    )


def _genes_of(features: Features, rows: np.ndarray) -> tuple[Genes, np.ndarray]:
    """The genes and components that vary among these distinct rows; and all distinct rows on those components."""
    from threadpoolctl import threadpool_limits

    table, first = features.table, features.first_rows
    counts = table.scaled or table.counts
    assert counts
    cells = Counts(counts.matrix[first[rows]], counts.genes)
    data = features.encoder.data
    data = data.model_copy(update={"min_counts": 0} | ({"columns": [], "exclude": []} if table.reduced else {}))
    with threadpool_limits(1):
        genes = encode_counts(replace(table, counts=cells, scaled=None), cells, data).coding
        return genes, np.nan_to_num(genes.encode(table)[first])
