"""Seconds and peak memory of each feature through each interface, at several sizes, from process start."""

import argparse
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import inputs
import measuring
import numpy as np
import pandas as pd
import synthetic
from measuring import BLINDTUNE, print_header, print_row

READERS = {
    ".parquet": "import pandas; data = pandas.read_parquet(path)",
    ".csv": "import pandas; data = pandas.read_csv(path)",
    ".h5ad": "import anndata; data = anndata.read_h5ad(path)",
    ".fits": "from astropy.table import Table; data = Table.read(path).to_pandas()",
    ".fcs": "import flowio; data = flowio.FlowData(path).as_array()",
}
TUNE = "blindtune.tune(lambda x, y: -(x - 1) ** 2 - y**2, {'x': (-3.0, 3.0), 'y': (-3.0, 3.0)}, out='tuned')"


def with_column(table, name):
    """A copy of the `mixed` input with 50 hints, or with two batches at random."""
    frame, rng = pd.read_csv(table), np.random.default_rng(0)
    hints = pd.Series(synthetic.planted(len(frame), 10)[1][:50]).map("class {}".format)
    frame[name] = hints if name == "hint" else rng.choice(["north", "south"], len(frame))
    frame.to_csv(copy := table.with_stem(name), index=False)
    return copy


def commands(table, options):
    """By feature, and then by interface. Each is made only when it is asked for, and runs in the table's folder."""

    def python(code, path=table):
        reading = "data = list(data.text); " if "--text" in options else ""
        return [sys.executable, "-c", f"import blindtune; path = '{path}'; {READERS[path.suffix]}; {reading}{code}"]

    def search(out, path=table, flags=(), keywords="", of_estimator="", of_fit=""):
        fitted = f"blindtune.ClusterSearch({of_estimator}).fit(data, {of_fit})"
        return {
            "command": [*BLINDTUNE, "run", path, *options, *flags, "--out", out],
            "API": python(f"blindtune.run(data, '{out}_api', {keywords}).labels()", path),
            "estimator": python(f"import joblib; joblib.dump({fitted}, '{out}.joblib')", path),
        }

    def by_column(key, name):
        given = f"{key}=data.pop('{name}')"
        return search(key, with_column(table, name), [f"--{key}", name], given, of_fit=given)

    opened = "blindtune.open_study('study_api')"
    return {
        "run": lambda: search("study"),
        "groups": lambda: search("groups", table, ["--groups", "4-5"], "groups=(4, 5)", "groups=(4, 5)"),
        "hints": lambda: by_column("hints", "hint"),
        "batch": lambda: by_column("batch", "site"),
        "apply": lambda: {
            "command": [*BLINDTUNE, "apply", "study", table, "--out", "placed.csv"],
            "API": python(f"{opened}.apply_with_drift(data)"),
            "estimator": python("import joblib; joblib.load('study.joblib').predict(data)"),
        },
        "export": lambda: {"command": [*BLINDTUNE, "export", "study", "--to", "all.csv"]},
        "revise": lambda: {
            "command": [*BLINDTUNE, "revise", "study", "--merge", "0,1"],
            "API": [sys.executable, "-c", f"import blindtune; {opened}.revise(merge=[0, 1])"],
        },
        "embedding": lambda: {"command": [*BLINDTUNE, "run", table, *options, "--mode", "embedding", "--out", "map"]},
        "tune": lambda: {"API": [sys.executable, "-c", f"import blindtune; {TUNE}"]},
    }


if __name__ == "__main__":
    features, interfaces = list(commands(Path(), [])), ["command", "API", "estimator"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 5_000, 200_000])
    parser.add_argument("--input", choices=inputs.KINDS, default="mixed", help="hints and batch need mixed")
    parser.add_argument("--features", nargs="+", choices=features, default=features)
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=interfaces)
    arguments = parser.parse_args()
    print_header("rows", "feature", *arguments.interfaces)
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            table, *options = inputs.KINDS[arguments.input](Path(scratch), rows)
            for feature in arguments.features:
                own = commands(table, options)[feature]()
                costs = [measuring.watched(*own[name]) if name in own else None for name in arguments.interfaces]
                cells = (f"{cost.seconds:.1f} s, {cost.total_gb:.1f} GB" if cost else "" for cost in costs)
                print_row(f"{rows:,}", feature, *cells)
