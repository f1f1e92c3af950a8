"""Other algorithms' groups, each from coarse to fine."""

import ctypes
import warnings
from collections.abc import Sequence

import numpy as np

AXES = 30
MIXTURE_AXES = 8
"""A full covariance for each group needs many rows for each axis."""
LINKED_ROWS = 1_500


def leiden(neighbors: np.ndarray, resolutions: Sequence[float]) -> list[np.ndarray]:
    from scipy import sparse
    from sknetwork.clustering import Leiden

    rows, width = neighbors.shape
    links = sparse.csr_matrix((np.ones(neighbors.size), neighbors.ravel(), np.arange(rows + 1) * width), (rows, rows))
    options = {"random_state": 0, "return_probs": False, "return_aggregate": False}
    ctypes.CDLL(None).srand(1)  # its refinement draws from C's generator, which `random_state` does not seed
    return [Leiden(resolution=own, **options).fit_predict(links + links.T) for own in resolutions]


def k_means(points: np.ndarray, counts: Sequence[int]) -> list[np.ndarray]:
    """Started from Ward's groups, so that no luck is in it."""
    from scipy.cluster import hierarchy
    from sklearn.cluster import KMeans

    points = _leading(points, AXES)
    linked = points[:: -(-len(points) // LINKED_ROWS)]
    tree = hierarchy.ward(linked)
    starts = (hierarchy.fcluster(tree, count, "maxclust") for count in counts)
    centres = (np.array([linked[own == group].mean(axis=0) for group in np.unique(own)]) for own in starts)
    with warnings.catch_warnings(action="ignore"):
        return [KMeans(len(own), init=own, n_init=1, max_iter=30).fit_predict(points) for own in centres]


def mixtures(points: np.ndarray, counts: Sequence[int]) -> list[np.ndarray]:
    from sklearn.mixture import GaussianMixture

    points = _leading(points, MIXTURE_AXES).astype(np.float64)
    points /= points.std()
    fitted = points[:: -(-len(points) // LINKED_ROWS)]
    with warnings.catch_warnings(action="ignore"):  # twenty rounds are enough for a witness, converged or not
        models = [GaussianMixture(count, reg_covar=0.01, max_iter=20, random_state=0).fit(fitted) for count in counts]
    return [model.predict(points) for model in models]


def _leading(points: np.ndarray, count: int) -> np.ndarray:
    from sklearn.decomposition import PCA

    if points.shape[1] <= count:
        return points - points.mean(axis=0)
    return PCA(min(count, len(points)), svd_solver="randomized", random_state=0).fit_transform(points)
