"""The trials that follow the sampler's: many cuts of each map, and the other clusterers."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from blindtune.contracts import Fits
from blindtune.maps.settings import UMAP_SETTINGS
from blindtune.model import Measurement, Params, Trial
from blindtune.modes.cluster.search.scoring import SIZES, Scorer
from blindtune.modes.cluster.search.space import GROUP_COUNTS
from blindtune.space import Space, identity

TREES = 4
"""Each `min_samples` needs a tree of its own, so only this many are tried on a map."""
PURSUED = 2
"""The best preparations, which get the second map and the second `min_samples`. The others' hardly ever win."""
STEERED_COUNTS = 8


class Trials(Protocol):
    trials: list[Trial]

    def add_sweep(self, point: Params, measurement: Measurement) -> None: ...


class Sweep:
    """A map is dear, and cutting it again costs little."""

    def __init__(self, fits: Fits, scorer: Scorer, search: Trials, space: Space) -> None:
        self._fits, self._scorer, self._search, self._space = fits, scorer, search, space

    async def cut_best_maps(self, n_maps: int) -> None:
        await self.add(cut for point in self._best_maps(n_maps) for cut in cuts_of(self._space, point, TREES))

    async def cut_default_space(self, n_maps: int | None) -> None:
        """Some cuts of every map; then every map and cut of the best preparations."""
        space, maps = self._space, self._best_maps(n_maps)
        await self.add(cut for point in maps for cut in cuts_of(space, point, 1))
        best = list(dict.fromkeys(trial.params["preparation"] for trial in self._ranked()))[:PURSUED]
        widths = _values(space, "n_neighbors", 2)
        more = [point | width for point in maps if point["preparation"] in best for width in widths]
        await self.add(cut for point in more for cut in cuts_of(space, point, TREES))

    def other_clusterers(self, wanted: tuple[int, int] | None) -> list[Params]:
        """The references; Ward on each preparation and each first map; and Ward at the `wanted` numbers of groups."""
        problem = self._scorer.problem
        maps: dict[str, Params] = {}
        for trial in problem.trials_among(self._search.trials):
            if trial.status == "ok" and (recipe := problem.recipe(trial.params)).umap:
                mapping = {name: value for name, value in trial.params.items() if name in UMAP_SETTINGS}
                maps.setdefault(recipe.preparation, {"preparation": recipe.preparation, "reducer": "umap"} | mapping)
        bases = [*({"preparation": name} for name in problem.preparations), *maps.values()]
        usual = [count for count in GROUP_COUNTS if 3 * count < problem.shape[0]]
        steered = np.unique(np.linspace(*wanted, STEERED_COUNTS).round().astype(int)).tolist() if wanted else []
        wards = [
            base | {"clusterer": "ward", "n_clusters": count}
            for counts in (usual, steered)
            for base in bases
            for count in counts
        ]
        return problem.reference_points() + wards

    async def add(self, points: Iterable[Params]) -> None:
        """Each point that is new becomes a trial."""
        tried = {identity(trial.params) for trial in self._search.trials}
        points = (point | self._scorer.problem.fixed for point in points)
        new = {key: point for point in points if (key := identity(self._space.resolve(point))) not in tried}
        settings = list(map(self._space.resolve, new.values()))
        await self._scorer.fit_ahead(self._fits, settings)
        for point, params in zip(new.values(), settings, strict=True):
            self._search.add_sweep(point, await self._scorer.evaluate(self._fits, len(self._search.trials), params))

    def _ranked(self) -> list[Trial]:
        """One that breaks a constraint comes last, but counts: another cut of its map may meet it."""
        sign, trials = self._scorer.problem.objective.sign, self._scorer.problem.trials_among(self._search.trials)
        done = [trial for trial in trials if trial.status == "ok"]
        return sorted(done, key=lambda trial: (not trial.feasible, -sign * (trial.score or 0.0)))

    def _best_maps(self, n_maps: int | None) -> list[Params]:
        """A point for each map, in the order of their trials."""
        maps: dict[str, Trial] = {}
        for trial in self._ranked():
            recipe = self._scorer.problem.recipe(trial.params)
            maps.setdefault(identity([recipe.preparation, recipe.umap, recipe.clusterer]), trial)
        return [trial.point for trial in sorted(list(maps.values())[:n_maps], key=lambda trial: trial.trial_id)]


def cuts_of(space: Space, point: Params, trees: int) -> Iterator[Params]:
    """Points of the space that differ from this one only in how its map is cut."""
    names = ("min_cluster_size", "cluster_selection_method", "noise")
    sizes, methods, noises = (_values(space, name, SIZES) for name in names)
    is_plainest = "reducer" not in point or point["reducer"] == space.parameters["reducer"].options[-1]
    for (rank, size), method, noise in itertools.product(enumerate(sizes), methods, noises):
        moved = space.nearest(point | size | method | noise)
        samples = _min_samples(space, moved)[:trees]
        # Dense groups are small, and a map blurs their contrast. Where there is a choice, they get only the few cuts.
        if noise.get("noise") == "field" and len(noises) > 1:
            samples = samples[: 2 * rank < len(sizes) and is_plainest]
        yield from (space.nearest(moved | sample) for sample in samples)
    epsilons = space.parameters.get("cluster_selection_epsilon")
    if epsilons and not epsilons.is_range and "min_cluster_size" in space.parameters:
        islands = {
            "min_cluster_size": space.parameters["min_cluster_size"].at(1 / 3),
            "cluster_selection_method": "leaf",
        }
        for epsilon in filter(None, epsilons.options):
            yield space.nearest(point | islands | {"cluster_selection_epsilon": epsilon})
    if point.get("clusterer") == "leiden":
        yield from (space.nearest(point | value) for value in _values(space, "resolution", SIZES))
    elif "n_clusters" in point and point.get("clusterer") in ("mixture", "ward"):
        yield from (space.nearest(point | {"n_clusters": count}) for count in GROUP_COUNTS)


def _values(space: Space, name: str, count: int) -> Sequence[Params]:
    if (parameter := space.parameters.get(name)) is None:
        return [{}]
    return [{name: value} for value in dict.fromkeys(parameter.at(float(unit)) for unit in np.linspace(0, 1, count))]


def _min_samples(space: Space, point: Params) -> Sequence[Params]:
    """As a share of the group size, it takes the same few counts at every size, since each count needs a tree."""
    parameter = space.parameters.get("min_samples")
    if parameter is None or parameter.share_of is None or parameter.share_of not in point:
        return _values(space, "min_samples", TREES)
    wholes = [value[parameter.share_of] for value in _values(space, parameter.share_of, SIZES)]
    low, high = parameter.bounds
    counts = np.geomspace(max(low * min(wholes), 1), max(high * max(wholes), 1), TREES + 1)[:-1].round()
    shares = (float(count) / point[parameter.share_of] for count in np.unique(counts))
    return [{"min_samples": share} for share in shares if low <= share <= high]
