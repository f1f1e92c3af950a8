"""The mistakes of default runs: groups in tables without any, gaps inside single-peaked groups, and missed clumps."""

import argparse
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import measuring
import numpy as np
import pandas as pd
import synthetic
from measuring import print_header, print_row


def run_all(tables, work):
    """Two small studies side by side use the cores better than one with two jobs."""

    def run(name):
        measuring.run_study(measuring.save(work / f"{name}.parquet", tables[name]), work / name, "--jobs", 1)
        return work / name

    with ThreadPoolExecutor(2) as threads:
        return dict(zip(tables, threads.map(run, tables), strict=True))


def nulls(seeds, work):
    tables = {f"{name}.{seed}": matrix for seed in seeds for name, matrix in synthetic.structureless_suite(seed)}
    kinds = defaultdict(Counter)
    for name, out in run_all(tables, work).items():
        kinds[name.rpartition("_")[0]][measuring.summary(out)["verdict"]] += 1
    print_header("kind", "groups", "unclear", "none")
    for kind, counts in (kinds | {"**all**": sum(kinds.values(), Counter())}).items():
        print_row(kind, counts["groups"], counts["unclear"], counts["none"])


def has_further_split(out, classes):
    """Whether two siblings with p of 0.05 or less lie mostly in one true group."""
    groups, levels = pd.read_csv(out / "groups.csv"), measuring.levels(out)
    clear = groups[groups.p_value <= 0.05].fillna({"parent": -1})
    homes = [
        (row.level, row.parent, np.bincount(classes[levels[row.level] == row.group]).argmax())
        for row in clear.itertuples()
    ]
    return len(set(homes)) < len(homes)


def parted(seeds, work):
    tables = {f"parted.{n}": synthetic.parted_groups(n) for seed in seeds for n in range(20 * seed, 20 * seed + 20)}
    outs = run_all({name: matrix for name, (matrix, _) in tables.items()}, work)
    further = sum(has_further_split(out, tables[name][1]) for name, out in outs.items())
    recovery = np.mean([measuring.recovery(measuring.levels(out)[0], tables[name][1]) for name, out in outs.items()])
    print(
        f"{further} of {len(tables)} tables of well-parted groups have a further split. Mean recovery: {recovery:.3f}"
    )


def clumps(seeds, work):
    shapes = [
        (columns, spread, seed) for columns, spread in ((2, 0.02), (3, 0.05), (5, 0.1), (20, 0.3)) for seed in seeds
    ]
    tables = {"clumps_{}_{}.{}".format(*shape): synthetic.clumps_in_a_field(*shape) for shape in shapes}
    print_header("columns, spread and seed", "80 rows", "40 rows", "20 rows")
    for name, out in run_all({name: matrix for name, (matrix, _) in tables.items()}, work).items():
        print_row(name, *(measuring.overlap(measuring.levels(out)[0], tables[name][1] == n) for n in range(3)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["nulls", "parted", "clumps"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11, 12], help="of the tables")
    parser.add_argument("--work", type=Path, help="keep the studies here, and take up those that are there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := arguments.work or Path(scratch)).mkdir(exist_ok=True)
        {"nulls": nulls, "parted": parted, "clumps": clumps}[arguments.kind](arguments.seeds, work)
