"""Many HDBSCAN settings on each map. A map is dear, and cutting it again costs little."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from blindtune.constants import PURSUED, SIZES, TREES
from blindtune.contracts import Fits, Searched, all_in_order
from blindtune.model import Params, Trial
from blindtune.modes.cluster.search.scoring import Scorer
from blindtune.space import Space, identity


async def sweep(fits: Fits, scorer: Scorer, search: Searched, space: Space, n_maps: int) -> None:
    """Every cut of the best `n_maps` maps."""
    await _try(fits, scorer, search, space, (_cuts(space, point, TREES) for point in _best(scorer, search, n_maps)))


async def weed(fits: Fits, scorer: Scorer, search: Searched, space: Space, n_maps: int | None) -> None:
    """For the default space: some cuts of every map, then every map and cut of the best preparations."""
    maps = _best(scorer, search, n_maps)
    await _try(fits, scorer, search, space, ([*_cuts(space, point, 1), *_islands(space, point)] for point in maps))
    ranked = scorer.protocol.objective.ranked(search.trials)
    best = list(dict.fromkeys(trial.params["preparation"] for trial in ranked))[:PURSUED]
    widths = _values(space, "n_neighbors", 2)
    more = [point | width for point in maps if point["preparation"] in best for width in widths]
    await _try(fits, scorer, search, space, ([*_cuts(space, point, TREES), *_islands(space, point)] for point in more))


def _best(scorer: Scorer, search: Searched, n_maps: int | None) -> list[Params]:
    """A point for each map, in the order of their trials."""
    maps: dict[str, Trial] = {}
    for trial in scorer.protocol.objective.ranked(search.trials):
        recipe = scorer.protocol.recipe(trial.params)
        maps.setdefault(identity([recipe.preparation, recipe.umap]), trial)
    return [trial.point for trial in sorted(list(maps.values())[:n_maps], key=lambda trial: trial.trial_id)]


async def _try(fits: Fits, scorer: Scorer, search: Searched, space: Space, maps: Iterable[Iterable[Params]]) -> None:
    """`maps` holds the points of each map."""
    tried, batches = {identity(trial.params) for trial in search.trials}, []
    for cuts in maps:
        points = {identity(space.resolve(point)): point for point in cuts}
        if new := [point for key, point in points.items() if key not in tried]:
            batches.append(new)
        tried |= points.keys()
    await all_in_order(scorer.sweep(fits, list(map(space.resolve, batch))) for batch in batches)
    for point in itertools.chain(*batches):
        search.add_sweep(point, await scorer.evaluate(fits, len(search.trials), space.resolve(point)))


def _cuts(space: Space, point: Params, trees: int) -> Iterator[Params]:
    """Points of the space that differ from this one only in how the map is cut."""
    sizes, methods, noises = (
        _values(space, name, SIZES) for name in ("min_cluster_size", "cluster_selection_method", "noise")
    )
    is_plainest = "reducer" not in point or point["reducer"] == space.parameters["reducer"].options[-1]
    for (rank, size), method, noise in itertools.product(enumerate(sizes), methods, noises):
        moved = space.nearest(point | size | method | noise)
        samples = _min_samples(space, moved)[:trees]
        # Clumps are small, and a map blurs their contrast. Where there is a choice, no more is tried on a field.
        if noise.get("noise") == "field" and len(noises) > 1:
            samples = samples[: 2 * rank < len(sizes) and is_plainest]
        yield from (space.nearest(moved | own) for own in samples)


def _islands(space: Space, point: Params) -> Iterator[Params]:
    """Points of the default space at which every island of the map is a group, however small beside the others."""
    size, epsilons = space.parameters["min_cluster_size"].at(1 / 3), space.parameters.get("cluster_selection_epsilon")
    for epsilon in filter(None, epsilons.options if epsilons else ()):
        cut = {"min_cluster_size": size, "cluster_selection_method": "leaf", "cluster_selection_epsilon": epsilon}
        yield space.nearest(point | cut)


def _values(space: Space, name: str, count: int) -> list[Params]:
    own = space.parameters.get(name)
    if own is None:
        return [{}]
    values = [own.at(float(unit)) for unit in np.linspace(0, 1, count)]
    return [{name: value} for value in dict.fromkeys(values)]


def _min_samples(space: Space, point: Params) -> list[Params]:
    own = space.parameters.get("min_samples")
    if own is None or own.share_of is None or own.share_of not in point:
        return _values(space, "min_samples", TREES)
    wholes = [value[own.share_of] for value in _values(space, own.share_of, SIZES)]
    low, high = own.bounds
    counts = np.geomspace(max(low * min(wholes), 1), max(high * max(wholes), 1), TREES + 1)[:-1].round()
    shares = (float(count) / point[own.share_of] for count in np.unique(counts))
    return [{"min_samples": share} for share in shares if low <= share <= high]
