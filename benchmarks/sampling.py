"""The error that a sample of rows brings into embedding mode's metrics."""

import argparse
import tempfile
from pathlib import Path

import measuring
import numpy as np
import pandas as pd
from measuring import print_header, print_row

import blindtune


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
    parser.add_argument("table", type=Path, help="a Parquet table with a `label` column")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        embedding(arguments.table, Path(scratch))
