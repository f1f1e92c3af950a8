"""Many HDBSCAN settings on each of the best maps. A map is dear, and cutting it again costs little."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from blindtune.contracts import Fits, Searched, all_in_order
from blindtune.model import Params, Trial
from blindtune.modes.cluster.scoring import Scorer
from blindtune.space import Space, identity

SIZES = 8
TREES = 4
"""Each `min_samples` needs a tree of its own, so the sweep takes only this many."""


def by_map(scorer: Scorer, trials: Sequence[Trial]) -> list[list[Trial]]:
    """The usable trials of each map: the best map first, and in each the best trial first."""
    maps: dict[str, list[Trial]] = {}
    for trial in scorer.recipe.objective.ranked(trials):
        maps.setdefault(identity(scorer.recipe.umap(trial.params)), []).append(trial)
    return list(maps.values())


async def sweep(fits: Fits, scorer: Scorer, search: Searched, space: Space, n_maps: int) -> None:
    tried = {identity(trial.params) for trial in search.trials}
    batches = []
    for best, *_ in by_map(scorer, search.trials)[:n_maps]:
        points = {identity(space.resolve(point)): point for point in _cuts(space, best.point)}
        if new := [point for key, point in points.items() if key not in tried]:
            batches.append(new)
    await all_in_order(scorer.sweep(fits, list(map(space.resolve, batch))) for batch in batches)
    for point in itertools.chain(*batches):
        search.add_sweep(point, await scorer.evaluate(fits, len(search.trials), space.resolve(point)))


def _cuts(space: Space, point: Params) -> Iterator[Params]:
    """Points of the space that differ from this one in the group size, `min_samples` and the selection."""
    sizes = _values(space, "min_cluster_size", SIZES)
    methods = _values(space, "cluster_selection_method", 2)
    for size, method in itertools.product(sizes, methods):
        moved = space.nearest(point | size | method)
        for samples in _min_samples(space, moved):
            yield space.nearest(moved | samples)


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
