"""Harmony (Korsunsky et al. 2019), from harmonypy. It is under the GPL, so it is an extra."""

from importlib.util import find_spec

import numpy as np

INSTALL = "pip install '.[harmony]'"


def has_harmony() -> bool:
    return find_spec("harmonypy") is not None


def harmony_shifts(points: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """How far Harmony moves each point, so that the batches mix within each of many small, soft clusters."""
    from harmonypy import run_harmony

    # harmonypy's own number of clusters, which it lets fall under 2 for a small table.
    n_clusters = int(np.clip(round(len(points) / 30), 2, 100))
    found = run_harmony(points.T, {"batch": batches}, "batch", nclust=n_clusters, verbose=False, ncores=1)
    return np.asarray(found.Z_corr) - points
