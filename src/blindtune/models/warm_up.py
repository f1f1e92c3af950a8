"""A program that has umap-learn compile the kernels of one kind of fit: `warm_up ROWS SETTINGS_AS_JSON`."""

import json
import sys

import numpy as np

from blindtune.models.neighbors import nearest_others
from blindtune.models.umap import embed, umap_arguments

if __name__ == "__main__":
    matrix = np.random.default_rng(0).normal(size=(int(sys.argv[1]), 12)).astype(np.float32)
    settings = {"n_neighbors": 15, "n_epochs": 30, "metric": "euclidean"} | json.loads(sys.argv[2])
    for n_components in (2, 5):
        embed(matrix, nearest_others(matrix, 14), umap_arguments(settings | {"n_components": n_components}), 0)
