"""A study's reproduce.py: the winner's settings, and the plain functions that fit them."""

from collections.abc import Callable
from pprint import pformat

import numpy as np

from blindtune.bundling import bundle
from blindtune.features.repeats import distinct_rows
from blindtune.metrics.groups import by_size
from blindtune.model import Params
from blindtune.modes.cluster.fitting import fit_groups
from blindtune.modes.cluster.tree.rare import rare_groups

HEAD = '''"""Fits the winning settings of a study anew, with public libraries alone.

    python reproduce.py TABLE OUT.csv [--seed N]

TABLE has the study's columns, in any row order. OUT.csv gets a line for each of its rows: `cluster` is -1 for noise,
and empty for a row that cannot be used. The id of a CSV or Parquet table is copied. The steps are in `fit_groups`.
"""
'''


def reproduce_script(id_name: str, settings: Params) -> str:
    second_look = rare_groups if "second_look" in settings else None
    imports, definitions = bundle(main, *filter(None, [second_look]))
    constants = f"SETTINGS = {pformat(settings, width=118, sort_dicts=False)}"
    read = 'lambda path: __import__("blindtune").open_study(__file__.rpartition("/")[0] or ".").features(path)'
    call = (
        f'if __name__ == "__main__":\n    main({read}, {id_name!r}, SETTINGS, {second_look and second_look.__name__})'
    )
    nan = "nan, inf = float('nan'), float('inf')"
    return "\n\n\n".join([f"{HEAD}\n{imports}\n\n{nan}\n{constants}", *definitions, call]) + "\n"


def main(
    read: Callable[[str], np.ndarray],
    id_name: str,
    settings: Params,
    second_look: Callable[..., list[tuple[np.ndarray, float]]] | None,
) -> None:
    import argparse

    import pandas as pd

    parser = argparse.ArgumentParser(description="Fits the winning settings of a study anew.")
    parser.add_argument("table")
    parser.add_argument("out")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    matrix = read(arguments.table)
    usable = ~np.isnan(matrix).any(axis=1)
    first, twins = distinct_rows(matrix[usable])
    order = np.random.default_rng(arguments.seed).permutation(len(first))
    rows, count = matrix[usable][first[order]], min(settings["sample_rows"], len(first))
    labels, distances = fit_groups(rows[:count], rows[count:], settings, arguments.seed)
    labels = by_size(labels)
    if second_look and len(distances):
        for own, _ in second_look(
            rows, np.arange(count), labels, np.append(np.zeros(count), distances), settings, arguments.seed
        ):
            labels[own] = labels.max() + 1
    cluster = pd.array([None] * len(matrix), "Int64")
    cluster[usable] = labels[np.argsort(order)][twins]
    found, ending = pd.DataFrame({"row": np.arange(len(matrix)), "cluster": cluster}), arguments.table.lower()
    if id_name != "row" and ending.endswith((".csv", ".parquet")):
        table = (
            pd.read_csv(arguments.table, dtype=str, keep_default_na=False)
            if ending.endswith(".csv")
            else pd.read_parquet(arguments.table).reset_index()
        )
        found = found.join(table.filter([id_name]), rsuffix="_id")
    found.to_csv(arguments.out, index=False)
