"""The winner's fit from features to groups. It is plain: a study's refits and its reproduce.py run this same code."""

import numpy as np

from blindtune.model import Params
from blindtune.models.hdbscan import hdbscan_labels, scaled_sizes
from blindtune.models.neighbors import neighbors_within
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.models.umap import embed, umap_neighbors
from blindtune.modes.cluster.placing import nearest_known, place, reaches, settle_noise


def fit_groups(matrix: np.ndarray, others: np.ndarray, settings: Params, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups of the rows of `matrix`, then of the `others`, which are placed; and how far each of those lies."""
    preparation = fit_preparation(settings["preparation"], matrix, settings["n_measures"])
    points, metric, umap = prepared(preparation, matrix), settings["metric"], settings["umap"]
    mapped = embed(points, umap_neighbors(points, umap["n_neighbors"], umap["metric"]), umap, seed) if umap else points
    found = hdbscan_labels(mapped, scaled_sizes(settings["hdbscan"], len(matrix) / settings["table_rows"]))
    graph = neighbors_within(points, settings["graph_neighbors"], metric)
    labels = settle_noise(found, graph, settings["noise"])
    parts, distances, reach = [labels], [np.empty(0)], reaches(graph[1], labels)
    for start in range(0, len(others), 20_000):
        nearest = nearest_known(prepared(preparation, others[start : start + 20_000]), points, metric)
        parts.append(place(nearest, labels, reach)[0])
        distances.append(nearest[1][:, -1])
    return np.concatenate(parts), np.concatenate(distances)
