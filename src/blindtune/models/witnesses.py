"""Other algorithms' groups, each from coarse to fine."""

import ctypes
import warnings
from collections.abc import Sequence

import numpy as np


def leiden(neighbors: np.ndarray, resolutions: Sequence[float]) -> list[np.ndarray]:
    """Two neighbours are tied by the share of neighbours that they have in common, so stray links count little."""
    from scipy import sparse
    from sknetwork.clustering import Leiden

    near = np.column_stack([np.arange(len(neighbors)), neighbors])
    rows, width = near.shape
    links = sparse.csr_matrix((np.ones(near.size), near.ravel(), np.arange(rows + 1) * width), (rows, rows))
    ties = sparse.csr_matrix(sparse.triu((links @ links.T).multiply(links + links.T > 0), 1))
    ties.data /= 2 * width - ties.data
    options = {"random_state": 0, "return_probs": False, "return_aggregate": False}
    ctypes.CDLL(None).srand(1)  # its refinement draws from C's generator, which `random_state` does not seed
    return [Leiden(resolution=own, **options).fit_predict(ties + ties.T) for own in resolutions]


def mixtures(points: np.ndarray, counts: Sequence[int], axes: int, rows: int) -> list[np.ndarray]:
    """Fitted on the leading `axes`, of at most that many `rows`."""
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    if points.shape[1] > axes:
        points = PCA(min(axes, len(points)), svd_solver="randomized", random_state=0).fit_transform(points)
    points = points - points.mean(axis=0, dtype=np.float64)
    points /= points.std()
    fitted = points[np.linspace(0, len(points) - 1, min(rows, len(points))).astype(int)]
    with warnings.catch_warnings(action="ignore"):  # twenty rounds are enough for a witness, converged or not
        models = [GaussianMixture(count, reg_covar=0.01, max_iter=20, random_state=0).fit(fitted) for count in counts]
    return [model.predict(points) for model in models]
