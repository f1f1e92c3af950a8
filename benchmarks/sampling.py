"""What a sample of rows costs: in cluster mode's recovery, and in the error of embedding mode's metrics."""

import argparse
import tempfile
from pathlib import Path

import measuring
import numpy as np
import pandas as pd
from measuring import print_header, print_row

import blindtune


def cluster(table, work):
    classes = pd.read_parquet(table)["label"].to_numpy()
    print_header("rows searched", "recovery", "groups", "seconds")
    for rows in (3000, len(classes)):
        # The copy has no say in the labels of a table with groups, and would double the time.
        options = ["--set", f"cluster.sample_rows={rows}", "--set", "cluster.copies=0"]
        cost = measuring.run_study(table, out := work / str(rows), *options)
        found = measuring.recovery(measuring.labels(out), classes)
        print_row(rows, found, measuring.summary(out)["n_groups"], f"{cost.seconds:.0f}")


def embedding(table, work):
    frame = pd.read_parquet(table)
    space = {"n_neighbors": [15]}
    studies = [
        blindtune.run(
            frame,
            work / str(seed),
            mode="embedding",
            space=space,
            seed=seed,
            settings={"embedding.criterion": "continuity"},
        )
        for seed in (0, 1)
    ]
    matrix, maps = measuring.standardised(frame), [study.embedding().iloc[:, 1:] for study in studies]
    exact = blindtune.score_embeddings(matrix, maps, metric_rows=len(matrix))
    sampled = [blindtune.score_embeddings(matrix, maps, seed=seed) for seed in range(8)]
    print_header("metric", "on all rows", "root mean square error of a sample")
    for name in ("trustworthiness", "continuity", "stability", "cluster_structure", "multi_objective"):
        print_row(name, exact[name], f"{np.sqrt(np.mean([(own[name] - exact[name]) ** 2 for own in sampled])):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["cluster", "embedding"])
    parser.add_argument("table", type=Path, help="a Parquet table with a `label` column")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"cluster": cluster, "embedding": embedding}[arguments.mode](arguments.table, Path(scratch))
