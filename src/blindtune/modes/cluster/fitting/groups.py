"""One whole fit of a trial's settings, from features to groups."""

import numpy as np

from blindtune.model import Params
from blindtune.models.clusterers import CLUSTERERS
from blindtune.models.hdbscan import scaled_sizes
from blindtune.models.neighbors import nearest_others
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.models.umap import embed
from blindtune.modes.cluster.fitting.isolated import isolated_groups, prepared_blocks, with_isolated
from blindtune.modes.cluster.fitting.noise import NOISE, reaches
from blindtune.modes.cluster.fitting.voting import nearest_voters, voter_distances, weighted_vote


def fit_all(matrix: np.ndarray, counts: np.ndarray, settings: Params, seed: int) -> np.ndarray:
    preparation = fit_preparation(settings["preparation"], matrix, settings["n_measures"])
    return cluster_rows(prepared(preparation, matrix), settings, seed)[0]


def cluster_rows(points: np.ndarray, settings: Params, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Any map of the prepared rows is cut, and its noise settled. Gives the labels, and the neighbours' distances."""
    umap, width = settings["umap"], settings["graph_neighbors"]
    neighbors = nearest_others(points, max(width, umap.get("n_neighbors", 0)), settings["metric"])
    mapped = embed(points, neighbors, umap, seed) if umap else points
    arguments = scaled_sizes(settings["arguments"], len(points) / settings["table_rows"])
    (labels,) = CLUSTERERS[settings["clusterer"]](mapped, neighbors[0], [arguments])
    return NOISE[settings["noise"]](labels, (neighbors[0][:, :width], neighbors[1][:, :width])), neighbors[1]


def fit_sample(matrix: np.ndarray, counts: np.ndarray, settings: Params, seed: int) -> np.ndarray:
    """The first rows are clustered, and any isolated groups are added. Those rows then vote on the others."""
    sampled, metric = np.arange(min(settings["sample_rows"], len(matrix))), settings["metric"]
    preparation = fit_preparation(settings["preparation"], matrix[sampled], settings["n_measures"])
    labels, distances = cluster_rows(prepared(preparation, matrix[sampled]), settings, seed)
    isolated = isolated_groups(matrix, counts, sampled, labels, preparation, metric) if settings["isolated"] else []
    rows, labels = with_isolated(sampled, labels, isolated)
    points, found = prepared(preparation, matrix[rows]), [labels[sampled]]
    reach = reaches(voter_distances(points, distances, metric), labels)
    for block in prepared_blocks(preparation, matrix[len(sampled) :]) if len(matrix) > len(sampled) else ():
        found.append(weighted_vote(nearest_voters(block, points, metric), labels, reach)[0])
    return np.concatenate(found)


def fit_revised(matrix: np.ndarray, counts: np.ndarray, fits: list[Params], groups: list[int], seed: int) -> np.ndarray:
    """The first fit groups all rows, and each further one a group that was split. `groups` holds any merges.

    A new fit numbers its groups in its own way, so each takes the place of the study's whose median is nearest.
    """
    from scipy.spatial.distance import cdist

    leaves = np.zeros(len(matrix), int)
    for fit in fits:
        rows = np.flatnonzero(np.isin(leaves, fit["within"]))
        part = matrix[rows, slice(*fit["columns"])]
        found = fit_sample(part, counts[rows], fit, seed)
        preparation = fit_preparation(fit["preparation"], part[: fit["sample_rows"]], fit["n_measures"])
        medians = np.array([np.median(part[found == group], axis=0) for group in np.unique(found)])
        nearest = cdist(prepared(preparation, medians), prepared(preparation, np.array(fit["medians"]))).argmin(axis=1)
        leaves[rows] = np.array(fit["leaves"])[nearest][np.unique(found, return_inverse=True)[1]]
        if fit is fits[0]:
            leaves[found < 0] = -1
    return np.array(groups)[leaves]
