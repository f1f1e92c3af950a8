"""The work of the search, as it runs in a worker."""

import numpy as np

from blindtune.errors import FitFailed
from blindtune.maps.stored import Map
from blindtune.metrics.groups import by_size, modularity, vote
from blindtune.model import Params, Value
from blindtune.models.clusterers import CLUSTERERS
from blindtune.models.hdbscan import cut_map
from blindtune.models.neighbors import neighbors_among
from blindtune.models.umap import fit_umap
from blindtune.modes.cluster.fitting.noise import NOISE
from blindtune.modes.cluster.search.rows import Context, View, rows_of
from blindtune.modes.cluster.selection import References


class Cut(Value):
    arguments: Params
    noise: str


class Cuts(Value):
    labels: np.ndarray
    """Each distinct result, for all rows: those outside a subset were placed by a vote."""
    modularity: list[float]
    results: list[int]
    """Which of those each cut gave."""
    fitted: np.ndarray


class Agreements(Value):
    agreements: list[float]


def map_rows(context: Context, view: View, settings: Params, seed: int) -> Map:
    rows = rows_of(context, view)
    return Map(map=fit_umap(rows.points, settings, seed, rows.neighbors(settings["metric"], settings["n_neighbors"])))


def prepared_rows(context: Context, view: View) -> Map:
    return Map(map=rows_of(context, view).points)


def cut_rows(context: Context, view: View, mapped: np.ndarray | None, clusterer: str, cuts: list[Cut]) -> Cuts:
    """Without a map, the prepared rows themselves are cut."""
    rows, places, labelings, modularities, results = rows_of(context, view), dict[object, int](), [], [], []
    points, arguments = rows.points if mapped is None else mapped, [cut.arguments for cut in cuts]
    if clusterer == "hdbscan":
        found = list(cut_map(points, arguments))
    else:
        arguments = (
            [cut | {"estimator": context.estimator} for cut in arguments] if clusterer == "estimator" else arguments
        )
        try:
            found = [
                by_size(np.maximum(labels, -1)) for labels in CLUSTERERS[clusterer](points, rows.graph[0], arguments)
            ]
        except (ValueError, TypeError) as error:
            raise FitFailed(f"{clusterer} refused the settings: {error}") from None
    voters = view.subset and neighbors_among(rows.held_out, rows.points, context.graph_neighbors, context.metric)[0]
    for cut, raw in zip(cuts, found, strict=True):
        if (key := (raw.tobytes(), cut.noise)) not in places:
            places[key], labels = len(places), np.empty(len(rows.fitted), np.int32)
            labels[rows.fitted] = settled = NOISE[cut.noise](raw, rows.graph)
            if view.subset:
                labels[~rows.fitted] = vote(settled[voters])
            labelings.append(labels)
            modularities.append(modularity(settled, rows.edges))
        results.append(places[key])
    return Cuts(labels=np.array(labelings), modularity=modularities, results=results, fitted=rows.fitted)


def agree(context: Context, labelings: np.ndarray, references: References, family: str) -> Agreements:
    return Agreements(agreements=references.agreement(labelings, family).tolist())
