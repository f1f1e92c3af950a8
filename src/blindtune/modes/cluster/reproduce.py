"""A study's reproduce.py: its settings, and the source of the model's own steps."""

import argparse
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pprint import pformat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from blindtune.bundling import bundle
from blindtune.features.columns import NUMERIC, Columns
from blindtune.features.extract import Features
from blindtune.features.repeats import distinct_rows
from blindtune.metrics.groups import majority
from blindtune.model import Params
from blindtune.modes.cluster.answer import Answer, Dataset, Fit, Part
from blindtune.modes.cluster.fitting.groups import fit_all, fit_revised, fit_sample
from blindtune.tables.writing import as_text

HEAD = '''"""Fits the study's settings anew: python reproduce.py TABLE OUT.csv [--seed N]
{} OUT.csv gets each row's group, or -1 for noise."""'''
PLAIN = "TABLE is a clean CSV or Parquet file with the study's columns."
THROUGH_BLINDTUNE = "blindtune reads TABLE as the study did, so this file must stay in the study's folder.\n"
EXACT_REPEATS = "lambda rows: np.unique(rows, return_index=True, return_inverse=True, axis=0)[1:]"
CHECKED_ROWS = 2_000


def reproduce_script(data: Dataset, answer: Answer, estimator: Any) -> str:
    features, (whole, *divisions) = data.features, answer.parts
    settings, groups = answer.fit.recipe.settings(estimator), answer.tree.cluster
    sampling = {"sample_rows": data.settings.sample_rows, "isolated": bool(answer.isolated.groups)}
    fit: Callable[..., np.ndarray] = fit_all
    fits, arguments = [settings], "SETTINGS"
    if divisions or _joins_groups(answer.fit.labels, groups[whole.voters.labels]):
        fits = [settings | sampling | _numbering(whole, answer.fit)]
        fits += [
            part.fits[0].recipe.settings(None) | sampling | {"isolated": False} | _numbering(part, part.fits[0])
            for part in divisions
        ]
        fit, arguments = fit_revised, f"SETTINGS, {groups.tolist()}"
    elif sampling["isolated"] or len(data.sampled) < len(features.matrix):
        fit, fits = fit_sample, [settings | sampling]

    columns = _plain_columns(features)
    read: Callable[..., Any] = read_plain if columns else read_as_the_study
    near = [distinct_rows] if not columns or _has_near_repeats(features, list(columns)) else []
    used = {name for one in fits for name in (*one["preparation"].split("+"), one["clusterer"], one["noise"])}
    unused = [] if any(one["umap"] for one in fits) else ["embed"]
    head, definitions = bundle([main, read, *near, fit], used, unused)
    parts = [estimator, *estimator.get_params().values()] if estimator else []
    head[1:1] = dict.fromkeys(
        f"from {type(part).__module__} import {type(part).__name__}" for part in parts if hasattr(part, "get_params")
    )
    head.append(f"SETTINGS = {_literal(fits if fit is fit_revised else fits[0])}")
    head += [f"COLUMNS = {columns!r}  # each with an offset and a unit"] if columns else []
    reading = f"lambda path: read_plain(path, COLUMNS, {features.id_name!r})" if columns else read.__name__
    distinct = "distinct_rows" if near else EXACT_REPEATS
    fitting = f"lambda rows, counts, seed: {fit.__name__}(rows, counts, {arguments}, seed)"
    call = f'if __name__ == "__main__":\n    main({reading}, {distinct}, {fitting})'
    return (
        "\n\n".join(["\n".join([HEAD.format(PLAIN if columns else THROUGH_BLINDTUNE), *head]), *definitions, call])
        + "\n"
    )


def main(read: Callable[..., Any], distinct: Callable[..., Any], fit: Callable[..., np.ndarray]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=2, metavar="FILE", help="TABLE, and then OUT.csv")
    parser.add_argument("--seed", type=int, default=0)
    ids, matrix = read((given := parser.parse_args()).paths[0])
    first, twins = distinct(matrix[usable := np.flatnonzero(~np.isnan(matrix).any(axis=1))])
    order = np.random.default_rng(given.seed).permutation(len(first))
    labels = fit(matrix[usable[first[order]]], np.bincount(twins)[order], given.seed)[np.argsort(order)][twins]
    found = pd.DataFrame({"row": range(len(matrix))}).assign(cluster=pd.Series(labels, usable, "Int64"))
    found.join(ids.map(as_text).rename(columns=as_text), rsuffix="_id").to_csv(given.paths[1], index=False)


def read_plain(path: str, columns: dict[str, tuple[float, float]], id_name: str) -> tuple[pd.DataFrame, np.ndarray]:
    try:
        is_parquet = path.lower().endswith((".parquet", ".pq"))
        table = pd.read_parquet(path).reset_index() if is_parquet else pd.read_csv(path, dtype=str, na_filter=False)
        values, (offsets, units) = np.asarray_chkfinite(table[[*columns]], float), np.transpose([*columns.values()])
    except (OSError, ValueError, TypeError, KeyError) as error:
        sys.exit(f"{path} is not a clean CSV or Parquet table of the study's numbers: {error!s:.200}")
    return table.filter({id_name} - {"row"}), ((values - offsets) / units).astype(np.float32) + 0.0


def read_as_the_study(path: str) -> tuple[pd.DataFrame, np.ndarray]:
    import blindtune

    try:
        ids, matrix = blindtune.open_study(Path(sys.argv[0]).resolve().parent).model_input(path)
    except blindtune.BlindtuneError as error:
        sys.exit(str(error))
    return ids.drop(columns="row", errors="ignore"), matrix


def _plain_columns(features: Features) -> dict[str, tuple[float, float]]:
    """Each column's offset and unit, if the study took nothing but numbers as they stood."""
    coding, table, data = features.encoder.coding, features.table, features.encoder.data
    is_simple_file = not data.path or data.path.lower().endswith((".csv", ".parquet", ".pq"))
    if not (isinstance(coding, Columns) and coding.is_complete and is_simple_file) or table.reduced or table.remarks:
        return {}
    if (
        data.decimal
        or features.encoder.correction
        or data.missing_values
        or any(c.kind not in NUMERIC or c.missing or c.period for c in coding.columns)
    ):
        return {}
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        for column in coding.columns:
            table.columns[column.name][:CHECKED_ROWS].cast(pa.float64(), safe=False)
        return {column.name: (column.offset, column.unit) for column in coding.columns}
    return {}


def _has_near_repeats(features: Features, names: list[str]) -> bool:
    """Whether rows that differ by rounding were taken for one."""
    repeats = np.setdiff1d(np.flatnonzero(features.origin >= 0), features.first_rows)[:CHECKED_ROWS]
    firsts, columns = features.first_rows[features.origin[repeats]], features.table.columns
    return any(not columns[name].take(repeats).equals(columns[name].take(firsts)) for name in names)


def _joins_groups(fitted: np.ndarray, labels: np.ndarray) -> bool:
    homes = majority(fitted, labels)[:-1]
    return len(np.unique(homes[homes >= 0])) < len(homes[homes >= 0])


def _numbering(part: Part, fit: Fit) -> Params:
    """What `fit_revised` needs to tell which of a new fit's groups is which."""
    voters, numbers = part.voters, np.unique(fit.labels[fit.labels >= 0])
    return {
        "within": part.within or [0],
        "columns": (voters.columns.start, voters.columns.stop),
        "medians": [
            [float(f"{value:.7g}") for value in np.median(voters.matrix[fit.labels == group], axis=0)]
            for group in numbers
        ],
        "leaves": majority(fit.labels, voters.labels)[numbers].tolist(),
    }


def _literal(settings: Params | list[Params]) -> str:
    """With a line for the settings of each library."""
    if isinstance(settings, list):
        return f"[{', '.join(map(_literal, settings))}]"
    nested = [{name: value} for name, value in settings.items() if isinstance(value, dict) and value]
    lines = [{name: value for name, value in settings.items() if {name: value} not in nested}, *nested]
    return "{" + ",\n    ".join(pformat(line, width=10**9, sort_dicts=False)[1:-1] for line in lines) + "}"
