"""A whole default run against the plain script that it replaces, both timed here, one after the other."""

import argparse
import itertools
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import hdbscan
import measuring
import numpy as np
import pandas as pd
import umap
from scipy.stats import qmc
from sklearn.cluster import KMeans
from sklearn.manifold import trustworthiness
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

PLAIN_FITS = 314


def plain_cluster(matrix, sample):
    """Seconds for 314 seeded fits on 80% of the rows, scaled from `sample` settings spread over the space."""
    rows = matrix[: round(0.8 * len(matrix))]
    umap.UMAP(random_state=0).fit(rows)  # compiles
    started, largest = time.perf_counter(), max(50, len(matrix) // 20)
    for seed, unit in enumerate(qmc.LatinHypercube(6, scramble=False, rng=0).random(sample)):
        settings = {
            "n_neighbors": round(5 * 20 ** unit[0]),
            "min_dist": unit[1] / 2,
            "n_components": 2 + int(9 * unit[2]),
        }
        embedding = umap.UMAP(**settings, random_state=seed).fit_transform(rows)
        size = round(5 * (largest / 5) ** unit[3])
        method = "eom" if unit[5] < 0.5 else "leaf"
        hdbscan.HDBSCAN(size, max(1, round(size * 0.05 ** unit[4])), cluster_selection_method=method).fit(embedding)
    return (time.perf_counter() - started) * PLAIN_FITS / sample


def plain_embedding(matrix, sample):
    """Seconds for the default grid with three repeats, and scikit-learn's metrics. Nothing is scaled."""
    umap.UMAP(random_state=0).fit(matrix)
    started = time.perf_counter()
    for n_neighbors, min_dist in itertools.product((5, 15, 50, 100), (0, 0.1, 0.5)):
        maps = [umap.UMAP(n_neighbors, min_dist=min_dist, random_state=seed).fit_transform(matrix) for seed in range(3)]
        trustworthiness(matrix, maps[0], n_neighbors=15)
        trustworthiness(maps[0], matrix, n_neighbors=15)
        graphs = [NearestNeighbors(n_neighbors=15).fit(own).kneighbors_graph() for own in maps]
        np.mean([first.multiply(second).sum() for first, second in itertools.combinations(graphs, 2)])
        max(silhouette_score(maps[0], KMeans(k, n_init=3, random_state=0).fit_predict(maps[0])) for k in range(2, 9))
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a Parquet table with a `label` column")
    parser.add_argument("--mode", choices=["cluster", "embedding"], default="cluster")
    parser.add_argument("--sample", type=int, default=8, help="how many of the plain script's fits to time")
    parser.add_argument("--out", type=Path, help="keep the study in this new folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--mode", arguments.mode, "--label", "label", "--jobs", 2]
        command = [*measuring.BLINDTUNE, "run", arguments.table, "--out", arguments.out or scratch, *options]
        started = time.perf_counter()  # unwatched: reading its memory would take time from the two busy cores
        subprocess.run(list(map(str, command)), capture_output=True, check=True)
        own = time.perf_counter() - started
    plain = {"cluster": plain_cluster, "embedding": plain_embedding}[arguments.mode]
    seconds = plain(measuring.standardised(pd.read_parquet(arguments.table)), arguments.sample)
    print(f"blindtune {own:.1f} s, the plain script {seconds:.0f} s: {seconds / own:.1f} times as fast")
