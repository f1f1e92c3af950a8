"""One UMAP fit."""

import numpy as np

from blindtune.errors import FitFailed
from blindtune.model import Params
from blindtune.models.compiled import compile_for
from blindtune.models.neighbors import Neighbors, neighbors_within

# The first default is due to flip, and the second follows whatever else is installed.
UMAP_ROUTE = {"compatibility_layout": False, "nearest_neighbor_backend": "pynndescent"}


def umap_arguments(settings: Params) -> Params:
    """Under bounded metrics UMAP would cut off far rows, and give them NaN for coordinates."""
    return UMAP_ROUTE | settings | ({} if settings["metric"] == "euclidean" else {"disconnection_distance": 1e30})


def embed(points: np.ndarray, neighbors: Neighbors, arguments: Params, seed: int) -> np.ndarray:
    """UMAP expects each row first among its own neighbours, at a distance of exactly 0."""
    import warnings

    from umap.umap_ import UMAP

    width, itself = min(arguments["n_neighbors"], len(points) - 1), np.arange(len(points), dtype=np.int32)
    known = np.c_[itself, neighbors[0][:, : width - 1]], np.pad(neighbors[1][:, : width - 1], [(0, 0), (1, 0)])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = UMAP(**arguments | {"n_neighbors": width}, random_state=seed, precomputed_knn=known)
        return model.fit_transform(points)


def fit_umap(points: np.ndarray, settings: Params, seed: int, neighbors: Neighbors | None = None) -> np.ndarray:
    """`embed`, for a worker. `neighbors` may be wider than these settings need."""
    compile_for(len(points), settings)
    neighbors = neighbors or neighbors_within(points, settings["n_neighbors"] - 1, settings["metric"])
    try:
        embedding = embed(points, neighbors, umap_arguments(settings), seed)
    except ValueError as error:
        raise FitFailed(f"UMAP refused the settings: {error}") from None
    if not np.isfinite(embedding).all():
        raise FitFailed("UMAP gave coordinates that are not finite")
    return embedding
