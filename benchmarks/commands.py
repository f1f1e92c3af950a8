"""Seconds and peak memory of each command, and of the estimator, on planted groups of several sizes."""

import argparse
import sys
import tempfile
from pathlib import Path

import measuring
import synthetic
from measuring import BLINDTUNE, print_header, print_row

ESTIMATOR = "import sys, blindtune, pandas; blindtune.ClusterSearch().fit(pandas.read_parquet(sys.argv[1]))"


def commands(table, work):
    study = work / "study"
    return {
        "run": [*BLINDTUNE, "run", table, "--out", study],
        "estimator": [sys.executable, "-c", ESTIMATOR, table],
        "resume": [*BLINDTUNE, "resume", study],
        "report": [*BLINDTUNE, "report", study],
        "apply": [*BLINDTUNE, "apply", study, table, "--out", work / "placed.csv"],
        "export": [*BLINDTUNE, "export", study, "--to", work / "all.parquet"],
        "embedding mode": [*BLINDTUNE, "run", table, "--mode", "embedding", "--out", work / "map"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 5_000, 200_000])
    print_header("rows", *commands(Path(), Path()))
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            table = measuring.save(Path(scratch) / "planted.parquet", synthetic.planted(rows)[0])
            costs = [measuring.watched(*command) for command in commands(table, Path(scratch)).values()]
        print_row(f"{rows:,}", *(f"{cost.seconds:.1f} s, {cost.total_gb:.1f} GB" for cost in costs))
