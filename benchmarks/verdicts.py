"""The mistakes of default runs: groups in tables without any, gaps inside single-peaked groups, and missed clumps."""

import argparse
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import measuring
import numpy as np
import pandas as pd
import synthetic
from measuring import print_header, print_row


def run_one(matrix, out):
    if not (out / "labels.csv").exists():
        measuring.quick_study(matrix, out)
    return out


def run_all(tables, work):
    """Small studies side by side use the cores better than one with several jobs."""
    with ProcessPoolExecutor(arguments.jobs) as processes:
        return dict(zip(tables, processes.map(run_one, tables.values(), [work / name for name in tables]), strict=True))


def nulls(seeds, work):
    tables = {f"{name}.{seed}": matrix for seed in seeds for name, matrix in synthetic.structureless_suite(seed)}
    kinds = defaultdict(Counter)
    for name, out in run_all(tables, work).items():
        kinds[name.rpartition("_")[0]][measuring.summary(out)["verdict"]] += 1
    print_header("kind", "groups", "unclear", "none")
    for kind, counts in (kinds | {"**all**": sum(kinds.values(), Counter())}).items():
        print_row(kind, counts["groups"], counts["unclear"], counts["none"])


def has_further_split(out, classes):
    """Whether a pair with p of 0.05 or less lies mostly in one true group."""
    splits, levels = pd.read_csv(out / "splits.csv"), measuring.levels(out)
    return any(
        len({np.bincount(classes[levels[row.level] == group]).argmax() for group in (row.group, row.other)}) == 1
        for row in splits[splits.p_value <= 0.05].itertuples()
    )


def parted(seeds, work):
    numbers = [number for seed in seeds for number in range(15 * seed, 15 * seed + 15)]
    tables = {f"parted.{number}": synthetic.parted_groups(number) for number in numbers}
    tables |= {f"scattered.{number}": synthetic.scattered_groups(number) for number in numbers}
    outs = run_all({name: matrix for name, (matrix, _) in tables.items()}, work)
    further = sum(has_further_split(out, tables[name][1]) for name, out in outs.items())
    right = sum(measuring.summary(out)["n_groups"] == len({*tables[name][1]}) for name, out in outs.items())
    print(
        f"Of {len(tables)} tables of well-parted groups, {right} get their true number, and {further} a further split."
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
    parser.add_argument("--seeds", nargs="+", type=int, default=[10, 11], help="of the tables")
    parser.add_argument("--work", type=Path, help="keep the studies here, and take up those that are there")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := arguments.work or Path(scratch)).mkdir(exist_ok=True)
        {"nulls": nulls, "parted": parted, "clumps": clumps}[arguments.kind](arguments.seeds, work)
