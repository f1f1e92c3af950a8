"""What is kept of a table in order to compare another with it: shares and quantiles, but no row."""

import numpy as np

from blindtune.features.columns import Column
from blindtune.model import Value
from blindtune.new_rows.values import column_values
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Table

PROFILED_ROWS = 20_000
"""Among so many random rows, a share is known to within 0.01, which is far less than counts as drift."""
QUANTILES = (np.arange(201) + 0.5) / 201


class ColumnProfile(Value):
    filled: int
    empty: int
    quantiles: list[float] = []
    """Of a number, a flag or a date."""
    counts: list[int] = []
    """Of each of a category's levels, and last of all its other values together."""


def profile_columns(columns: list[Column], table: Table, rows: np.ndarray) -> dict[str, ColumnProfile]:
    numbers, sampled = Numbers(table), random_rows(rows, PROFILED_ROWS)
    return {column.name: _profile(column, column_values(column, numbers, sampled)) for column in columns}


def random_rows(rows: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False))


def _profile(column: Column, values: np.ndarray) -> ColumnProfile:
    known = values[~np.isnan(values)]
    filled, empty = len(known), len(values) - len(known)
    if column.kind == "category":
        counts = np.bincount(known.astype(int), minlength=len(column.levels) + 1)
        return ColumnProfile(filled=filled, empty=empty, counts=counts.tolist())
    quantiles = np.quantile(known, QUANTILES, method="inverted_cdf").tolist() if filled else []
    return ColumnProfile(filled=filled, empty=empty, quantiles=quantiles)
