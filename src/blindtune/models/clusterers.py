"""The clusterers, behind one signature: rows, their neighbours and several settings in; a labeling for each out.

Every function here is plain.
"""

import ctypes
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from blindtune.model import Params
from blindtune.models.neighbors import neighbors_among
from blindtune.models.preprocess import principal_axes

LEIDEN_NEIGHBORS = 10
"""Few, so that it can see groups of a dozen rows."""
MIXTURE_AXES, MIXTURE_ROWS = 8, 1_000
"""A full covariance for each group needs many rows for each axis. More rows would only cost time."""
WARD_AXES, WARD_ROWS = 40, 1_500
"""Ward holds all distances. Further rows go with their nearest fitted one."""
Clusterer = Callable[[np.ndarray, np.ndarray, Sequence[Params]], list[np.ndarray]]


def hdbscan_groups(points: np.ndarray, neighbors: np.ndarray, cuts: Sequence[Params]) -> list[np.ndarray]:
    from hdbscan import HDBSCAN

    return [HDBSCAN(**cut, core_dist_n_jobs=1).fit_predict(points.astype(np.float64)) for cut in cuts]


def leiden_groups(points: np.ndarray, neighbors: np.ndarray, cuts: Sequence[Params]) -> list[np.ndarray]:
    """Two neighbours are tied by the share of neighbours that they have in common, so stray links count little."""
    from scipy import sparse
    from sknetwork.clustering import Leiden

    near = np.column_stack([np.arange(len(neighbors)), neighbors[:, :LEIDEN_NEIGHBORS]])
    rows, width = near.shape
    links = sparse.csr_matrix((np.ones(near.size), near.ravel(), np.arange(rows + 1) * width), (rows, rows))
    ties = sparse.csr_matrix(sparse.triu((links @ links.T).multiply(links + links.T > 0), 1))
    ties.data /= 2 * width - ties.data
    found = []
    for cut in cuts:
        ctypes.CDLL(None).srand(1)  # its refinement draws from C's generator, which `random_state` does not seed
        found.append(
            Leiden(**cut, random_state=0, return_probs=False, return_aggregate=False).fit_predict(ties + ties.T)
        )
    return found


def mixture_groups(points: np.ndarray, neighbors: np.ndarray, cuts: Sequence[Params]) -> list[np.ndarray]:
    from sklearn.mixture import GaussianMixture

    points = _leading(points, MIXTURE_AXES)
    points /= points.std()
    fitted, found = _evenly(points, MIXTURE_ROWS), []
    for cut in cuts:
        model = GaussianMixture(min(cut["n_clusters"], len(fitted)), reg_covar=0.01, tol=0.01, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # of rows that coincide
            found.append(model.fit(fitted).predict(points))
    return found


def ward_groups(points: np.ndarray, neighbors: np.ndarray, cuts: Sequence[Params]) -> list[np.ndarray]:
    from scipy.cluster.hierarchy import fcluster, ward

    points = _leading(points, WARD_AXES)
    tree = ward(fitted := _evenly(points, WARD_ROWS))
    tree[:, 2] = np.arange(len(tree))  # equal heights could not be cut between, which would give too few groups
    nearest = neighbors_among(points, fitted, 1)[0][:, 0]
    return [fcluster(tree, cut["n_clusters"], "maxclust")[nearest] - 1 for cut in cuts]


def estimator_groups(points: np.ndarray, neighbors: np.ndarray, cuts: Sequence[Params]) -> list[np.ndarray]:
    """The user's own scikit-learn clusterer."""
    from sklearn.base import clone

    return [clone(cut["estimator"]).set_params(**cut["params"]).fit_predict(points) for cut in cuts]


def _leading(points: np.ndarray, axes: int) -> np.ndarray:
    centred = points - points.mean(axis=0, dtype=np.float64)
    return principal_axes(centred, axes).transform(centred) if points.shape[1] > axes else centred


def _evenly(points: np.ndarray, rows: int) -> np.ndarray:
    return points[np.linspace(0, len(points) - 1, min(rows, len(points))).astype(int)]


CLUSTERERS: dict[str, Clusterer] = {
    "hdbscan": hdbscan_groups,
    "leiden": leiden_groups,
    "mixture": mixture_groups,
    "ward": ward_groups,
    "estimator": estimator_groups,
}
