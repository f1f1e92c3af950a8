"""A program for a second core, while the first compiles umap-learn's layouts in `import umap`.

It fills numba's cache with what comes next: pynndescent, which umap imports last, and the kernels of UMAP's graph.
"""

from importlib import import_module, reload

import numba
import numpy as np

from blindtune.models.neighbors import neighbors_among
from blindtune.models.umap import UMAP_ROUTE

if __name__ == "__main__":
    import_module("pynndescent")
    numba.config.DISABLE_JIT = True  # type: ignore[attr-defined]
    graphs = import_module("umap.umap_")  # so this compiles no layout, and `reload` gives kernels that compile
    numba.config.DISABLE_JIT = False  # type: ignore[attr-defined]
    matrix = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    indices, distances = neighbors_among(matrix, matrix, 15)
    known = {"knn_indices": indices, "knn_dists": distances, "compatibility_layout": UMAP_ROUTE["compatibility_layout"]}
    reload(graphs).fuzzy_simplicial_set(matrix, 15, None, "euclidean", return_dists=False, **known)
