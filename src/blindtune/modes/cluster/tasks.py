"""The work after the search, as it runs in a worker."""

import numpy as np

from blindtune.maps.stored import Map
from blindtune.model import Params, Value
from blindtune.models.compiled import compile_for
from blindtune.models.neighbors import neighbors_among
from blindtune.models.preprocess import prepared
from blindtune.models.umap import fit_umap
from blindtune.modes.cluster.findings import Split
from blindtune.modes.cluster.fitting.groups import fit_sample
from blindtune.modes.cluster.fitting.isolated import isolated_groups, with_isolated
from blindtune.modes.cluster.fitting.voting import voter_distances
from blindtune.modes.cluster.hints import Hints, tied_to_others
from blindtune.modes.cluster.model import ClusterModel, Placed
from blindtune.modes.cluster.search.rows import Context, View, pool_of, rows_of, table
from blindtune.modes.cluster.search.space import Recipe
from blindtune.modes.cluster.validation.observations import observe
from blindtune.modes.cluster.validation.separation import separate

REFIT_SHARE = 0.95
"""A refit sees this share of the rows, as a later version of the table might have."""


class Labels(Value):
    labels: np.ndarray


class Graph(Value):
    neighbors: np.ndarray
    distances: np.ndarray


class Isolated(Value):
    groups: list[np.ndarray]
    distances: np.ndarray
    """Of the voters, which now include rows of these groups, from their nearest others."""
    nearest_sampled: np.ndarray
    """For each voter."""


class Splits(Value):
    splits: list[Split]


def neighbor_graph(context: Context, view: View) -> Graph:
    neighbors, distances = rows_of(context, view).graph
    return Graph(neighbors=neighbors, distances=distances)


def find_isolated(
    context: Context,
    view: View,
    matrix: np.ndarray,
    counts: np.ndarray,
    sampled: np.ndarray,
    labels: np.ndarray,
    hints: Hints | None,
) -> Isolated:
    rows = rows_of(context, view)
    groups = isolated_groups(matrix, counts, sampled, labels, rows.preparation, context.metric)
    if hints:
        groups = [members for members in groups if not tied_to_others(np.flatnonzero(np.isin(sampled, members)), hints)]
    if not groups:
        return Isolated(groups=[], distances=rows.graph[1], nearest_sampled=np.arange(len(sampled)))
    points = prepared(rows.preparation, matrix[with_isolated(sampled, labels, groups)[0]])
    nearest = np.arange(len(points))
    if len(further := points[len(sampled) :]):
        nearest[len(sampled) :] = neighbors_among(further, rows.points, 1, context.metric)[0][:, 0]
    distances = voter_distances(points, rows.graph[1], context.metric)
    return Isolated(groups=groups, distances=distances, nearest_sampled=nearest)


def refit(
    context: Context, view: View, recipe: Recipe, further: np.ndarray, counts: np.ndarray, isolated: bool, seed: int
) -> Labels:
    """What reproduce.py does on shuffled rows, some of them gone. Labels the sampled rows, and then the `further`."""
    pool, sampled = pool_of(context, view.sample)
    fitted = np.random.default_rng(seed).permutation(len(pool))[: min(round(REFIT_SHARE * len(pool)), len(sampled))]
    voters = np.append(sampled, len(pool) + np.arange(len(further)))
    order = np.append(fitted, np.setdiff1d(voters, fitted))
    labels, all_counts = np.empty(len(pool) + len(further), np.int32), np.ones(len(pool) + len(further), int)
    all_counts[voters] = counts
    settings = recipe.settings(context.estimator) | {"sample_rows": len(fitted), "isolated": isolated}
    compile_for(len(fitted), recipe.umap)
    labels[order] = fit_sample(np.vstack([pool[order[order < len(pool)]], further]), all_counts[order], settings, seed)
    return Labels(labels=labels[voters])


def predict(context: Context, model: ClusterModel, rows: np.ndarray, errors: np.ndarray | None, seed: int) -> Placed:
    return model.predict_within_errors(rows, errors, seed)


def separate_groups(
    context: Context,
    view: View,
    further: np.ndarray,
    rows: tuple[np.ndarray, ...],
    has_background: bool,
    seed: int,
    uncorrected: np.ndarray | None = None,
) -> Splits:
    """On the rows of the pool, and then the `further`. `rows` holds their counts, levels, and which were unsearched."""
    (counts, levels, unsearched), rng = rows, np.random.default_rng(seed)
    pool = table(context, view.sample, view.null).matrix if view.null else pool_of(context, view.sample)[0]
    assert pool is not None
    matrix = np.vstack([pool, further])[: len(counts)]
    observed = observe(matrix, counts, view.preparation, view.sample.n_measures, context.metric, rng, uncorrected)
    splits = separate(observed, levels, unsearched, has_background, rng)
    return Splits(splits=[split.model_copy(update={"preparation": observed.preparation}) for split in splits])


def flat_map(context: Context, view: View, rows: np.ndarray, settings: Params, seed: int) -> Map:
    return Map(map=fit_umap(prepared(rows_of(context, view).preparation, rows), settings, seed))
