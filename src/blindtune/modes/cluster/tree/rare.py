"""A second look, on all rows, for groups too rare for the sample to show. Every function here is plain."""

import numpy as np

from blindtune.constants import RARE_ROWS, SECOND_LOOK, TRIES
from blindtune.model import Params
from blindtune.models.hdbscan import hdbscan_labels
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.models.umap import embed, umap_neighbors
from blindtune.modes.cluster.tree.separation import separation
from blindtune.modes.cluster.tree.splits import separation_space


def rare_groups(
    matrix: np.ndarray, fitted: np.ndarray, labels: np.ndarray, distances: np.ndarray, settings: Params, seed: int
) -> list[tuple[np.ndarray, float]]:
    """The rows and the p-value of each. `distances` say how far each row lies from the `fitted` ones."""
    from sklearn.metrics import euclidean_distances

    name, n_measures, metric = settings["preparation"], settings["n_measures"], settings["metric"]
    preparation = fit_preparation(name, matrix[fitted], n_measures)
    misfits = prepared(preparation, matrix[np.argsort(-distances, kind="stable")[:SECOND_LOOK]])
    umap = settings["second_look"]
    mapped = embed(misfits, umap_neighbors(misfits, umap["n_neighbors"], umap["metric"]), umap, seed)
    found = hdbscan_labels(mapped, {"min_cluster_size": RARE_ROWS, "min_samples": RARE_ROWS})
    if not (suspects := [_without_strays(misfits[found == group]) for group in range(found.max() + 1)]):
        return []
    centres = np.array([own.mean(axis=0) for own in suspects])
    blocks = np.array_split(matrix, 1 + matrix.size // 2_000_000)
    away = np.vstack([euclidean_distances(prepared(preparation, block), centres) for block in blocks])

    groups, taken = [], np.zeros(len(matrix), bool)
    for own, centre, spans in zip(suspects, centres, away.T, strict=True):
        inside = spans <= 1.1 * np.quantile(np.linalg.norm(own - centre, axis=1), 0.99)
        hosts = labels[inside & (labels >= 0)]
        is_known = 2 * len(hosts) > max(inside.sum(), np.sum(labels == np.bincount(hosts, minlength=1).argmax()))
        if is_known or taken[inside].any() or inside.sum() > 5 * len(own) + 2 * len(matrix) * RARE_ROWS // len(fitted):
            continue
        # The misfits were chosen for lying apart, so the test takes every row that is near, misfit or not.
        ball = np.argpartition(spans, min(3 * inside.sum() + 300, len(spans) - 1))[: 3 * inside.sum() + 300]
        points, steps = separation_space(matrix[ball], name, n_measures, metric)
        p_value = min(1.0, separation(points, inside[ball], ~inside[ball], steps) * len(suspects) * TRIES)
        if p_value <= settings["alpha"]:
            groups.append((np.flatnonzero(inside), p_value))
            taken |= inside
    return groups


def _without_strays(rows: np.ndarray) -> np.ndarray:
    """A map can lay a few rows from elsewhere beside a group. They lie beyond Tukey's outer fence."""
    spans = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
    low, high = np.quantile(spans, [0.25, 0.75])
    return rows[spans <= high + 3 * (high - low)]
