"""The work of the search, as it runs in a worker."""

from dataclasses import replace

import numpy as np

from blindtune.constants import (
    GROUP_COUNTS,
    MIN_SAMPLES,
    MIXTURE_AXES,
    MIXTURE_ROWS,
    RESOLUTIONS,
    SHARED_NEIGHBORS,
    SIZES,
)
from blindtune.maps.stored import Map
from blindtune.metrics.groups import modularity, vote
from blindtune.model import Params, Value
from blindtune.models import witnesses
from blindtune.models.hdbscan import cut_map
from blindtune.models.umap import fit_umap
from blindtune.modes.cluster.placing import fill_noise, settle_noise
from blindtune.modes.cluster.search.rows import Context, Subset, View, part, view
from blindtune.modes.cluster.search.space import size_range
from blindtune.modes.cluster.tree.splits import Split


class Cut(Value):
    hdbscan: Params
    noise: str


class Cuts(Value):
    labels: np.ndarray
    """Each distinct result, for all rows: those outside the subset were placed by a vote."""
    modularity: list[float]
    results: list[int]
    """Which of those each cut gave."""
    fitted: np.ndarray


class Testimony(Value):
    labels: np.ndarray
    """One algorithm's groups of one view, from coarse to fine."""


class Splits(Value):
    splits: list[Split]


def map_subset(context: Context, subset: Subset, settings: Params, seed: int) -> Map:
    own = part(context, subset)
    return Map(map=fit_umap(own.points, own.neighbors(settings["metric"]), settings, seed))


def cut_subset(context: Context, subset: Subset, embedding: np.ndarray | None, cuts: list[Cut]) -> Cuts:
    """Without an embedding, the prepared rows themselves are cut."""
    own, places, labelings, modularities, results = part(context, subset), dict[object, int](), [], [], []
    points = own.points if embedding is None else embedding
    for cut, found in zip(cuts, cut_map(points, [cut.hdbscan for cut in cuts]), strict=True):
        if (key := (found.tobytes(), cut.noise)) not in places:
            places[key], settled = len(places), settle_noise(found, own.graph, cut.noise)
            labels = np.empty(len(own.fitted), np.int32)
            labels[own.fitted] = settled
            if subset.draw:
                labels[~own.fitted] = vote(settled[own.voters])
            labelings.append(labels)
            modularities.append(modularity(settled, own.edges))
        results.append(places[key])
    return Cuts(labels=np.array(labelings), modularity=modularities, results=results, fitted=own.fitted)


def testify(context: Context, own: View, algorithm: str) -> Testimony:
    points, whole = view(context, own).points, part(context, Subset(own))
    if algorithm == "leiden":
        found = witnesses.leiden(whole.graph[0][:, :SHARED_NEIGHBORS], RESOLUTIONS)
    elif algorithm == "mixtures":
        counts = [count for count in GROUP_COUNTS if count == 2 or MIXTURE_AXES * count < len(points)]
        found = witnesses.mixtures(points, counts, MIXTURE_AXES, MIXTURE_ROWS)
    else:
        sizes = np.unique(np.geomspace(*size_range(len(points)), SIZES).round().astype(int))
        cuts = [{"min_cluster_size": int(size), "min_samples": MIN_SAMPLES[0]} for size in sizes]
        found = [fill_noise(labels, whole.graph[0]) for labels in cut_map(points, cuts)]
    return Testimony(labels=np.array(found, np.int32))


def split_groups(
    context: Context, own: View, labels: np.ndarray, parents: list[int | None], in_field: bool, strict: bool
) -> Splits:
    return Splits(splits=replace(view(context, own).tester, strict=strict).splits(labels, parents, in_field))
