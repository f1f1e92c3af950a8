"""Seconds and peak memory of each command and interface, and of a run on each kind of input, at several sizes."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import inputs
import measuring
from measuring import BLINDTUNE, print_header, print_row

PYTHON = [sys.executable, "-c"]
READERS = {
    "table.parquet": "import pandas; data = pandas.read_parquet(path)",
    "table.csv": "import pandas; data = pandas.read_csv(path)",
    "texts.csv": "import pandas; data = list(pandas.read_csv(path).text)",
    "cells.h5ad": "import anndata; data = anndata.read_h5ad(path)",
    "table.fits": "from astropy.table import Table; data = Table.read(path).to_pandas()",
    "table.fcs": "import flowio; data = flowio.FlowData(path).as_array()",
}
BROWSER = [
    shutil.which("chromium") or "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    *["--no-sandbox"] * (os.geteuid() == 0),
]  # fmt: skip


def commands(table, options, work):
    study, read = work / "study", f"import sys, blindtune; path = sys.argv[1]; {READERS[table.name]}; "
    return {
        "run": [*BLINDTUNE, "run", table, *options, "--out", study],
        "apply": [*BLINDTUNE, "apply", study, table, "--out", work / "placed.csv"],
        "export": [*BLINDTUNE, "export", study, "--to", work / "all.parquet"],
        "resume": [*BLINDTUNE, "resume", study],
        "report": [*BLINDTUNE, "report", study],
        "map.html": [*BROWSER, f"--user-data-dir={work}/browser", f"--screenshot={work}/map.png", study / "map.html"],
        "API": [*PYTHON, read + "blindtune.run(data, sys.argv[2]).labels()", table, work / "api"],
        "estimator": [*PYTHON, read + "blindtune.ClusterSearch().fit(data)", table],
        "embedding mode": [*BLINDTUNE, "run", table, *options, "--mode", "embedding", "--out", work / "map"],
    }


if __name__ == "__main__":
    names = list(commands(Path("table.csv"), [], Path()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 5_000, 200_000])
    parser.add_argument("--inputs", nargs="+", choices=inputs.KINDS, default=["narrow", "wide"])
    parser.add_argument("--commands", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    print_header("input", "rows", *arguments.commands)
    for kind in arguments.inputs:
        for rows in arguments.rows:
            with tempfile.TemporaryDirectory() as scratch:
                table, *options = inputs.KINDS[kind](Path(scratch), rows)
                own = commands(table, options, Path(scratch))
                costs = [measuring.watched(*own[name]) for name in arguments.commands]
            print_row(kind, f"{rows:,}", *(f"{cost.seconds:.1f} s, {cost.total_gb:.1f} GB" for cost in costs))
