"""The cluster target's work, as it runs in a worker."""

from typing import Any

import numpy as np

from blindtune.maps.placing import ANCHORS
from blindtune.metrics.groups import modularity, vote
from blindtune.model import Params
from blindtune.models.hdbscan import cut_map
from blindtune.models.neighbors import neighbours_among
from blindtune.models.umap import fit_umap, umap_neighbours
from blindtune.modes.cluster import consensus, dividing, merging, placing, valleys
from blindtune.modes.cluster.rows import Context, Subset, part, source


def map_subset(context: Context, subset: Subset, settings: Params, seed: int) -> dict[str, Any]:
    own = part(context, subset)
    # A copy of a few discrete columns can have fewer distinct rows than the table.
    settings = settings | {"n_neighbors": min(settings["n_neighbors"], int(own.fitted.sum()) - 1)}
    return {"map": fit_umap(own.matrix, own.neighbours(settings["metric"]), settings, seed)}


def cut_subset(context: Context, subset: Subset, embedding: np.ndarray, cuts: list[Params]) -> dict[str, Any]:
    """For each HDBSCAN setting, a label for every row: fitted in the subset, and voted on outside it."""
    own = part(context, subset)
    labelings, modularities = np.empty((len(cuts), len(own.fitted)), np.int32), []
    for labels, found in zip(labelings, cut_map(embedding, cuts), strict=True):
        labels[own.fitted], labels[~own.fitted] = found, vote(found[own.voters])
        modularities.append(modularity(found, own.edges))
    return {"labels": labelings, "fitted": own.fitted, "modularity": modularities}


def fit_whole(context: Context, settings: Params, cut: Params, seed: int) -> dict[str, Any]:
    neighbours = umap_neighbours(context.matrix, settings["n_neighbors"], settings["metric"])
    embedding = fit_umap(context.matrix, neighbours, settings, seed)
    return {"map": embedding, "labels": next(cut_map(embedding, [cut]))}


def map_sample(context: Context, settings: Params, seed: int) -> dict[str, Any]:
    matrix = source(context, None).matrix
    neighbours = umap_neighbours(matrix, settings["n_neighbors"], settings["metric"])
    return {"map": fit_umap(matrix, neighbours, settings, seed)}


def refine(context: Context, copy: str | None, labelings: np.ndarray, smallest: int) -> dict[str, Any]:
    """The groups on which the labelings agree, joined where the columns show no valley between them."""
    own = source(context, copy)
    indices, distances = own.graph
    filled = np.array([consensus.fill_noise(labels, indices) for labels in labelings])
    labels = filled[0] if len(filled) == 1 else consensus.agree(filled, smallest, context.seed)
    labels = merging.merge(labels, own.points, indices)
    doubted = (labelings < 0).mean(axis=0) > 0.5
    labels[doubted & placing.is_far(distances, labels, placing.reaches(distances, labels, ~doubted))] = -1
    return {"labels": labels}


def measure_separation(context: Context, copy: str | None, labels: np.ndarray) -> dict[str, Any]:
    own = source(context, copy)
    depth, errors = merging.separation(labels, own.smooth.points, own.graph[0], own.smooth.continuous)
    return {"depth": depth, "errors": errors}


def divide(
    context: Context, copy: str | None, subset: Subset | None, labels: np.ndarray | None, smallest: int
) -> dict[str, Any]:
    """The groups, or the table as one, divided along the valleys in the subset or in all rows."""
    own = source(context, copy)
    labels = np.zeros(len(own.matrix), np.int32) if labels is None else labels.copy()
    if subset is None:
        labels, errors = dividing.divide(labels, own.smooth.points, own.graph[0], smallest)
    else:
        seen = part(context, subset)
        found, errors = dividing.divide(labels[seen.fitted], own.smooth.points[seen.fitted], seen.graph, smallest)
        if errors:
            labels[seen.fitted], labels[~seen.fitted] = found, vote(found[seen.voters])
    return {"labels": labels, "errors": errors}


def split_column(context: Context, copy: str | None, subset: Subset | None) -> dict[str, Any]:
    """The two sides of the clearest valley in any one column, found in the subset or in all rows."""
    points = source(context, copy).points
    found, column, cut = valleys.in_one_column(points[part(context, subset).fitted] if subset else points)
    labels = consensus.by_size((points[:, column] > cut).astype(np.int32))
    return {"labels": labels, "depth": found.depth, "errors": found.errors, "column": column}


def measure_reach(context: Context, labels: np.ndarray) -> dict[str, Any]:
    """`labels` are those of the sample."""
    return {"reach": placing.reaches(source(context, None).graph[1], labels, labels >= 0)}


def place_rows(context: Context, rows: np.ndarray, groups: placing.Groups) -> dict[str, Any]:
    return placing.place(rows, source(context, None).matrix, groups, context.metric)


def anchor_rows(context: Context, rows: np.ndarray) -> dict[str, Any]:
    return {"anchors": neighbours_among(rows, context.matrix, ANCHORS, context.metric)[0]}
