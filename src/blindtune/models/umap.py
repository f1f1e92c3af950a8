"""One UMAP fit."""

import numpy as np

from blindtune.errors import FitFailed
from blindtune.model import Params
from blindtune.models.compiled import compile_for
from blindtune.models.neighbors import neighbors_within

# The first default is due to flip, and the second follows whatever else is installed.
UMAP_ROUTE = {"compatibility_layout": False, "nearest_neighbor_backend": "pynndescent"}
Neighbors = tuple[np.ndarray, np.ndarray]


def umap_neighbors(matrix: np.ndarray, n_neighbors: int, metric: str) -> Neighbors:
    """Plain. UMAP expects each row first among its own neighbours, at a distance of exactly 0."""
    indices, distances = neighbors_within(matrix, n_neighbors - 1, metric)
    own = np.arange(len(indices), dtype=np.int32)[:, None]
    return np.hstack([own, indices]), np.hstack([np.zeros_like(own, np.float32), distances])


def umap_arguments(settings: Params, seed: int) -> Params:
    """Plain. Under bounded metrics UMAP cuts off far rows, and gives them NaN for coordinates."""
    connected = {} if settings["metric"] == "euclidean" else {"disconnection_distance": 1e30}
    return UMAP_ROUTE | settings | connected | {"random_state": seed}


def embed(matrix: np.ndarray, neighbors: Neighbors, settings: Params, seed: int) -> np.ndarray:
    """Plain. `neighbors` may be wider than these settings need."""
    import warnings

    from umap.umap_ import UMAP

    width = min(settings["n_neighbors"], len(matrix) - 1)
    own = tuple(part[:, :width].copy() for part in neighbors)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"precomputed_knn\[2\]|n_jobs value|Graph is not fully connected")
        arguments = umap_arguments(settings | {"n_neighbors": width}, seed)
        return UMAP(**arguments, precomputed_knn=own).fit_transform(matrix)


def fit_umap(matrix: np.ndarray, neighbors: Neighbors, settings: Params, seed: int) -> np.ndarray:
    """`embed`, for a worker."""
    compile_for(len(matrix), settings)
    try:
        embedding = embed(matrix, neighbors, settings, seed)
    except ValueError as error:
        raise FitFailed(f"UMAP refused the settings: {error}") from None
    if not np.isfinite(embedding).all():
        raise FitFailed("UMAP gave coordinates that are not finite")
    return embedding
