"""A program that has umap-learn compile the kernels of one kind of fit: `warm_up ROWS SETTINGS_AS_JSON [helper]`.

Two of them run side by side, and share numba's cache. One begins with the layouts, whose large kernels come last in a
fit. Meanwhile its helper compiles the many small ones that come first.
"""

import json
import sys
from typing import Any

import numpy as np

from blindtune.model import Params
from blindtune.models.compiled import import_umap
from blindtune.models.neighbors import nearest_others
from blindtune.models.umap import UMAP_ROUTE, embed, umap_arguments

NEIGHBORS, EPOCHS = 15, 30
CURVE = {"a": 1.58, "b": 0.9}
COARSENED_FROM = 1_025
"""From this many rows, UMAP's own start lays out coarser graphs first."""


def whole_fits(matrix: np.ndarray, settings: Params) -> None:
    usual = {"n_neighbors": NEIGHBORS, "n_epochs": EPOCHS, "metric": "euclidean"}
    for n_components in (2, 5):
        arguments = umap_arguments(usual | settings | {"n_components": n_components})
        embed(matrix, nearest_others(matrix, NEIGHBORS - 1), arguments, 0)


def layout(matrix: np.ndarray, graph: Any) -> None:
    from umap.umap_ import simplicial_set_embedding

    simplicial_set_embedding(
        matrix, graph, n_components=2, initial_alpha=1.0, **CURVE, gamma=1.0, negative_sample_rate=5, n_epochs=EPOCHS,
        init="spectral", random_state=np.random.RandomState(0), metric="euclidean", metric_kwds={}, densmap=False,
        densmap_kwds={}, output_dens=False, compatibility_layout=UMAP_ROUTE["compatibility_layout"],
    )  # fmt: skip


def coarse_layout(matrix: np.ndarray, graph: Any) -> None:
    from umap.layouts import optimize_layout_euclidean_coarse

    optimize_layout_euclidean_coarse(
        matrix[:, :2].copy(), graph.indptr, graph.indices, graph.data, EPOCHS, len(matrix), np.ones(graph.nnz), **CURVE,
        gamma=1.0, initial_alpha=1.0, negative_sample_rate=1, random_state=np.random.RandomState(0),
        good_initialization=False, negative_selection_range=len(matrix) // 2,
    )  # fmt: skip


def later_stages(matrix: np.ndarray, is_coarsened: bool) -> None:
    from sklearn.neighbors import kneighbors_graph

    links = kneighbors_graph(matrix, NEIGHBORS)
    graph = ((links + links.T) / 2).astype(np.float32)
    if is_coarsened:
        coarse_layout(matrix, graph)
    layout(matrix, graph)


def main(rows: int, settings: Params, is_helper: bool) -> None:
    import_umap()
    matrix = np.random.default_rng(0).normal(size=(rows, 12)).astype(np.float32)
    is_coarsened = settings.get("init") in (None, "recursive") and rows >= COARSENED_FROM
    if is_helper and is_coarsened:
        from umap.label_prop import procrustes_align

        procrustes_align(matrix, matrix)  # it follows the coarse layout, which the helper is not meant to reach
    if not is_helper and settings.keys() <= {"init"}:  # other settings have other layouts
        later_stages(matrix, is_coarsened)
    whole_fits(matrix, settings)


if __name__ == "__main__":
    main(int(sys.argv[1]), json.loads(sys.argv[2]), is_helper=len(sys.argv) > 3)
