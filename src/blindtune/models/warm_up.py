"""A program that has umap-learn compile every kernel that a study needs."""

import warnings

import numpy as np
from umap.umap_ import UMAP

from blindtune.models.compiled import NO_INDEX
from blindtune.models.neighbors import neighbours_within
from blindtune.models.umap import UMAP_ROUTE, with_self

ROWS = (300, 1500, 4500)
"""One size for each of the layout's code paths."""


def warm_up() -> None:
    warnings.filterwarnings("ignore", NO_INDEX)
    for rows in ROWS:
        matrix = np.random.default_rng(0).normal(size=(rows, 12)).astype(np.float32)
        neighbours = with_self(*neighbours_within(matrix, 14))
        for n_components in (2, 5):
            settings = {"n_components": n_components, "n_epochs": 30, "random_state": 0}
            UMAP(**settings, **UMAP_ROUTE, precomputed_knn=neighbours).fit(matrix)


if __name__ == "__main__":
    warm_up()
