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
from sklearn.neighbors import NearestNeighbors


def defaults(matrix, seed):
    return hdbscan.HDBSCAN().fit_predict(umap.UMAP(random_state=seed).fit_transform(matrix))


def plscan(matrix, seed):
    from fast_hdbscan import PLSCAN

    embedding = umap.UMAP(n_components=5, random_state=seed, compatibility_layout=False).fit_transform(matrix)
    return PLSCAN().fit_predict(embedding)


def dbcv(matrix, seed):
    """48 TPE trials over blindtune's default space, by its fast route to a map."""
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
    method = {"defaults": defaults, "plscan": plscan, "dbcv": dbcv}[name]
    method(np.random.default_rng(0).normal(size=(150, 5)).astype(np.float32), 0)
    for table in map(Path, tables):
        matrix, started = standardised(pd.read_parquet(table)), time.perf_counter()
        found = method(matrix, int(seed))
        np.savez(Path(out) / f"{table.stem}.npz", labels=found, seconds=time.perf_counter() - started)
