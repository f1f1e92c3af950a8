"""What `--hints` and `--groups` gain on a folder of Parquet tables, beside classifiers that get the same hints."""

import argparse
import math
import shutil
import tempfile
import warnings
from pathlib import Path

import measuring
import numpy as np
import pandas as pd
from measuring import print_header, print_row, recovery
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading

HINTS = 50
COLUMNS = ("default", "best level", "groups", "obeyed", "hints", "a tenth wrong", "logistic", "spreading")


def steered(table, plain, **options):
    """A copy of the finished study, run again with these options. That reuses its fits."""
    shutil.copytree(plain, out := plain.with_suffix(".steered"))
    measuring.quick_study(table, out, **options)
    labels = measuring.levels(out)[0]
    shutil.rmtree(out)
    return labels


def with_hints(frame, plain, rng):
    """Recovery on the rows without a hint: by blindtune, with a tenth of the hints wrong, and by the classifiers."""
    classes, (codes, names) = frame["label"].to_numpy(str), pd.factorize(frame["label"])
    hinted, others = np.split(rng.permutation(len(frame)), [min(HINTS, len(frame) // 3)])
    right = np.where(np.isin(np.arange(len(frame)), hinted), codes, -1)
    wrong, mistaken = right.copy(), hinted[: len(hinted) // 10]
    wrong[mistaken] = (wrong[mistaken] + rng.integers(1, len(names), len(mistaken))) % len(names)
    table, matrix = frame.drop(columns="label"), measuring.standardised(frame)
    found = [
        *(
            steered(table, plain, hints=[None if code < 0 else f"c{code}" for code in hints])
            for hints in (right, wrong)
        ),
        LogisticRegression(max_iter=1000).fit(matrix[hinted], codes[hinted]).predict(matrix),
        LabelSpreading("knn", n_neighbors=10).fit(matrix, right).transduction_,
    ]
    return [recovery(labels[others], classes[others]) for labels in found]


def measure(frame, plain):
    table, classes = frame.drop(columns="label"), frame["label"].to_numpy(str)
    measuring.quick_study(table, plain)
    levels = [recovery(labels, classes) for labels in measuring.levels(plain)]
    fewest, most = max(2, math.floor(0.75 * len({*classes}))), math.ceil(1.25 * len({*classes}))
    bounded = steered(table, plain, groups=(fewest, most))
    hinted = with_hints(frame, plain, np.random.default_rng(0))
    return levels[0], max(levels), recovery(bounded, classes), fewest <= bounded.max() + 1 <= most, *hinted


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Parquet tables; those with a `label` column are used")
    parser.add_argument("--skip", nargs="+", default=[], help="not these")
    parser.add_argument("--work", type=Path, help="keep the default studies here, and take up those that are there")
    arguments, rows = parser.parse_args(), []
    print_header("table", *COLUMNS)
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in measuring.labelled_tables(arguments.folder, 1500):
            if name not in arguments.skip:
                rows.append(measure(frame, (arguments.work or Path(scratch)) / name))
                print_row(name, *rows[-1])
    print_row(f"**all {len(rows)}**", *np.mean(rows, axis=0))
