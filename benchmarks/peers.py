"""Other label-free ways to groups: python peers.py METHOD SEED OUT_FOLDER TABLE...

One process serves all tables, so these times leave out imports and compilation, which blindtune's include.
"""

import sys
import time
import warnings
from pathlib import Path

import hdbscan
import numpy as np
import optuna
import pandas as pd
import umap
from measuring import standardised
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sknetwork.clustering import Leiden


def defaults(matrix, seed):
    return hdbscan.HDBSCAN().fit_predict(umap.UMAP(random_state=seed).fit_transform(matrix))


def plscan(matrix, seed):
    from fast_hdbscan import PLSCAN

    embedding = umap.UMAP(n_components=5, random_state=seed, compatibility_layout=False).fit_transform(matrix)
    return PLSCAN().fit_predict(embedding)


def evoc(matrix, seed):
    """It refuses fewer than four columns, so columns of zeros are added, which change no distance."""
    from evoc import EVoC

    return EVoC(random_state=seed).fit_predict(np.pad(matrix, [(0, 0), (0, max(4 - matrix.shape[1], 0))]))


def leiden(matrix, seed):
    """At resolution 0.5, on the 15 nearest neighbours in up to 50 principal components."""
    graph = NearestNeighbors(n_neighbors=15).fit(leading(matrix, 50)).kneighbors_graph()
    return Leiden(resolution=0.5, random_state=seed).fit_predict(graph.maximum(graph.T))


def mixture(matrix, seed):
    """The Gaussian mixture of 2 to 20 parts with the best BIC, on up to 10 principal components."""
    points = leading(matrix, 10).astype(np.float64)
    models = (GaussianMixture(count, reg_covar=1e-3, random_state=seed).fit(points) for count in range(2, 21))
    return min(models, key=lambda model: model.bic(points)).predict(points)


def leading(matrix, count):
    return PCA(min(count, *matrix.shape), random_state=0).fit_transform(matrix)


def dbcv(matrix, seed):
    """48 TPE trials over Starfold's space, by blindtune's fast route to a map."""
    distances, indices = NearestNeighbors(n_neighbors=100).fit(matrix).kneighbors(matrix)
    found = {}

    def objective(trial):
        width = trial.suggest_int("n_neighbors", 5, 100, log=True)
        embedding = umap.UMAP(
            n_neighbors=width,
            min_dist=trial.suggest_float("min_dist", 0, 0.5),
            n_components=trial.suggest_int("n_components", 2, 10),
            n_epochs=100,
            random_state=seed,
            compatibility_layout=False,
            precomputed_knn=(indices[:, :width].astype(np.int32), distances[:, :width].astype(np.float32)),
        ).fit_transform(matrix)
        size = trial.suggest_int("min_cluster_size", 5, max(50, len(matrix) // 20), log=True)
        model = hdbscan.HDBSCAN(
            size,
            max(1, round(size * trial.suggest_float("min_samples", 0.05, 1, log=True))),
            cluster_selection_method=trial.suggest_categorical("method", ["eom", "leaf"]),
            gen_min_span_tree=True,
        ).fit(embedding)
        found[trial.number] = model.labels_
        return np.nan_to_num(model.relative_validity_)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, 48)
    return found[study.best_trial.number]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    name, seed, out, *tables = sys.argv[1:]
    method = {peer.__name__: peer for peer in (defaults, plscan, evoc, dbcv, leiden, mixture)}[name]
    method(np.random.default_rng(0).normal(size=(150, 5)).astype(np.float32), 0)
    for table in map(Path, tables):
        matrix, started = standardised(pd.read_parquet(table)), time.perf_counter()
        found = method(matrix, int(seed))
        np.savez(Path(out) / f"{table.stem}.npz", labels=found, seconds=time.perf_counter() - started)
