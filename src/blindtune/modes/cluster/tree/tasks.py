"""The work after the search, as it runs in a worker."""

import numpy as np

from blindtune.constants import REFIT_SHARE, SECOND_LOOK, TRIES
from blindtune.maps.stored import Map
from blindtune.metrics.groups import by_size
from blindtune.model import Params, Value
from blindtune.models.compiled import compile_for
from blindtune.models.neighbors import neighbors_within
from blindtune.models.preprocess import prepared
from blindtune.models.umap import fit_umap, umap_neighbors
from blindtune.modes.cluster.fitting import fit_groups
from blindtune.modes.cluster.predict import Known, Placed, kept_within_errors, place_rows
from blindtune.modes.cluster.search.rows import Context, Subset, View, part, view
from blindtune.modes.cluster.search.space import Recipe
from blindtune.modes.cluster.tree import rare
from blindtune.modes.cluster.tree.splits import Tester, adjusted, joined, separation_space


class Labels(Value):
    labels: np.ndarray


class Graph(Value):
    neighbors: np.ndarray
    distances: np.ndarray


class Shares(Value):
    shares: np.ndarray


class RareGroup(Value):
    rows: np.ndarray
    p_value: float


class RareGroups(Value):
    groups: list[RareGroup]


def refit(context: Context, recipe: Recipe, seed: int) -> Labels:
    """What reproduce.py does on shuffled rows, some of them gone. Gives the groups of the searched rows."""
    order = np.random.default_rng(seed).permutation(len(context.pool))
    fitted = order[: min(round(REFIT_SHARE * len(order)), len(context.sampled))]
    others, labels = np.setdiff1d(context.sampled, fitted), np.empty(len(order), np.int32)
    compile_for(len(fitted), recipe.umap)
    labels[np.append(fitted, others)] = fit_groups(context.pool[fitted], context.pool[others], dict(recipe), seed)[0]
    return Labels(labels=labels[context.sampled])


def prepared_rows(context: Context, own: View) -> Map:
    return Map(map=view(context, own).points)


def neighbor_graph(context: Context, own: View) -> Graph:
    neighbors, distances = part(context, Subset(own)).graph
    return Graph(neighbors=neighbors, distances=distances)


def flat_map(context: Context, own: View, extra: np.ndarray, settings: Params, seed: int) -> Map:
    """Two dimensions for the rows of the pool, and then the `extra` ones."""
    rows = np.vstack([context.pool, extra])
    points = prepared(view(context, own).preparation, rows)
    return Map(
        map=fit_umap(points, umap_neighbors(points, settings["n_neighbors"], settings["metric"]), settings, seed)
    )


def divide_group(context: Context, recipe: Recipe, rows: np.ndarray, level: float, seed: int) -> Labels:
    """A fit of its own for some rows of the pool, with every split undone that does not pass the test at `level`."""
    matrix = context.pool[rows]
    compile_for(len(rows), recipe.umap)
    labels = fit_groups(matrix, matrix[:0], dict(recipe) | {"table_rows": len(rows)}, seed)[0]
    points, steps = separation_space(matrix, recipe.preparation, recipe.n_measures, recipe.metric)
    splits = Tester(points, steps, neighbors_within(points, recipe.graph_neighbors), np.arange(len(rows))).splits(
        labels
    )
    return Labels(labels=by_size(joined(labels, adjusted(splits, TRIES), level)))


def place_block(context: Context, own: View, known: Known, rows: np.ndarray) -> Placed:
    sample = view(context, own)
    return place_rows(prepared(sample.preparation, rows), sample.points, known, context.metric)


def find_rare(
    context: Context,
    matrix: np.ndarray,
    fitted: np.ndarray,
    placed: tuple[np.ndarray, np.ndarray],
    settings: Params,
    seed: int,
) -> RareGroups:
    compile_for(min(len(matrix), SECOND_LOOK), settings["second_look"])
    found = rare.rare_groups(matrix, fitted, *placed, settings, seed)
    return RareGroups(groups=[RareGroup(rows=rows, p_value=p_value) for rows, p_value in found])


def redraw_block(
    context: Context, own: View, extra: np.ndarray, known: Known, block: tuple[np.ndarray, ...], seed: int
) -> Shares:
    sample = view(context, own)
    points = np.vstack([sample.points, prepared(sample.preparation, extra)]) if len(extra) else sample.points
    return Shares(shares=kept_within_errors(block, sample.preparation, points, known, context.metric, seed))
