"""Do batches and side columns make groups? python benchmarks/nuisances.py TABLES

TABLES holds the folders `batches`, whose tables have the columns `batch` and `label`, and `mixed`.
"""

import argparse
import tempfile
from pathlib import Path

import anndata
import measuring
import numpy as np
import pandas as pd
import synthetic
from sklearn.metrics import adjusted_rand_score

import blindtune

BATCHED = {
    "pbmc_three_chemistries.h5ad": None,
    "vowels_speaker_groups.parquet": "10-14",
    "bladder_arrays.parquet": None,
}
MIXED = ("hypothyroid", "mushroom", "votes", "zoo")


def groups_of(table, **options):
    """`cluster`, and the correction that was chosen."""
    with tempfile.TemporaryDirectory() as work:
        study = blindtune.run(table, Path(work, "study"), **options)
        return measuring.levels(study.path)[0], study.winner.params.get("correction")


def batched(path):
    """The table without its batches and classes, and then those."""
    if path.suffix == ".h5ad":
        table = anndata.read_h5ad(path)
        return table, table.obs.pop("batch").to_numpy(str), table.obs.pop("label").to_numpy(str)
    table = pd.read_parquet(path)
    return table, table.pop("batch").to_numpy(str), table.pop("label").to_numpy(str)


def batches(folder):
    measuring.print_header("table", "without `--batch`", "with it", "correction", "random batch: ARI", "correction")
    for name, groups in BATCHED.items():
        table, batch, classes = batched(folder / name)
        plain, _ = groups_of(table, groups=groups)
        corrected, method = groups_of(table, groups=groups, batch=batch)
        shuffled, idle_method = groups_of(table, groups=groups, batch=np.random.default_rng(0).permutation(batch))
        recoveries = (measuring.recovery(found, classes) for found in (plain, corrected))
        measuring.print_row(Path(name).stem, *recoveries, method, adjusted_rand_score(plain, shuffled), idle_method)


def side_columns(folder, seeds):
    measuring.print_header("tables", "mean", "lowest")
    for name, generate, count in (
        ("groups in the measures", synthetic.with_side_columns, len(seeds)),
        ("groups in the categories", synthetic.groups_in_categories, 3),
    ):
        found = [adjusted_rand_score(classes, groups_of(table)[0]) for table, classes in map(generate, seeds[:count])]
        measuring.print_row(f"{name} ({count})", float(np.mean(found)), min(found))
    measuring.print_header("table", "recovery")
    for name in MIXED:
        classes = pd.read_csv(path := folder / f"{name}.csv").label.to_numpy(str)
        measuring.print_row(name, measuring.recovery(groups_of(path)[0], classes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    tables = parser.parse_args().tables
    batches(tables / "batches")
    side_columns(tables / "mixed", range(100, 112))
