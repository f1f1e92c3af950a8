"""One UMAP fit, in a worker."""

import numpy as np

from blindtune.errors import FitFailed
from blindtune.model import Params
from blindtune.models.compiled import import_umap
from blindtune.models.neighbors import neighbours_within

# The first default is due to flip, and the second follows whatever else is installed.
UMAP_ROUTE = {"compatibility_layout": False, "nearest_neighbor_backend": "pynndescent"}
Neighbours = tuple[np.ndarray, np.ndarray]


def with_self(indices: np.ndarray, distances: np.ndarray) -> Neighbours:
    """UMAP expects each row first among its own neighbours, at a distance of exactly 0."""
    own = np.arange(len(indices), dtype=np.int32)[:, None]
    return np.hstack([own, indices]), np.hstack([np.zeros_like(own, np.float32), distances])


def umap_neighbours(matrix: np.ndarray, n_neighbors: int, metric: str) -> Neighbours:
    import_umap()  # sets up the cache that approximate neighbours compile into
    return with_self(*neighbours_within(matrix, n_neighbors - 1, metric))


def umap_arguments(settings: Params, seed: int) -> Params:
    # Under bounded metrics UMAP cuts off far rows, and gives them NaN for coordinates.
    connected = {} if settings["metric"] == "euclidean" else {"disconnection_distance": 1e30}
    return settings | connected | UMAP_ROUTE | {"random_state": seed}


def fit_umap(matrix: np.ndarray, neighbours: Neighbours, settings: Params, seed: int) -> np.ndarray:
    """`neighbours` may be wider than these settings need."""
    width = settings["n_neighbors"]
    own = tuple(part[:, :width].copy() for part in neighbours)
    try:
        embedding = import_umap().UMAP(**umap_arguments(settings, seed), precomputed_knn=own).fit_transform(matrix)
    except ValueError as error:
        raise FitFailed(f"UMAP refused the settings: {error}") from None
    if not np.isfinite(embedding).all():
        raise FitFailed("UMAP gave coordinates that are not finite")
    return embedding
