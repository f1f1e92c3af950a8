"""What is kept of a table in order to compare another with it: shares and quantiles, but no row."""

from collections import Counter

import numpy as np

from blindtune.features.cells import as_words
from blindtune.features.columns import Column
from blindtune.model import Value
from blindtune.new_rows.values import cells_of, column_values
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Table

PROFILED_ROWS = 20_000
"""Among so many random rows, a share is known to within 0.01, which is far less than counts as drift."""
QUANTILES = (np.arange(201) + 0.5) / 201


class ColumnProfile(Value):
    filled: int
    empty: int
    mean: float = 0
    quantiles: list[float] = []
    """Of a number, a flag or a date, like the mean."""
    counts: list[int] = []
    """Of each of a category's levels, and last of all its other values together."""
    other_values: list[str] = []
    """The most common of those."""


def profile_columns(columns: list[Column], table: Table) -> dict[str, ColumnProfile]:
    """Rows without any value, such as a spreadsheet leaves at its end, do not count."""
    numbers, rows = Numbers(table), random_rows(len(table), PROFILED_ROWS)
    values = [column_values(column, numbers, rows) for column in columns]
    kept = ~np.isnan(values).all(axis=0)
    return {
        column.name: _profile(column, cells[kept], table, rows[kept])
        for column, cells in zip(columns, values, strict=True)
    }


def random_rows(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))


def _profile(column: Column, values: np.ndarray, table: Table, rows: np.ndarray) -> ColumnProfile:
    known = values[~np.isnan(values)]
    filled, empty = len(known), len(values) - len(known)
    if not filled:
        return ColumnProfile(filled=filled, empty=empty)
    if column.kind == "category":
        counts = np.bincount(known.astype(int), minlength=len(column.levels) + 1)
        others = cells_of(column, table).take(rows[values == len(column.levels)])
        common = [word for word, _ in Counter(as_words(others).to_pylist()).most_common(3)]
        return ColumnProfile(filled=filled, empty=empty, counts=counts.tolist(), other_values=common)
    quantiles = np.quantile(known, QUANTILES, method="inverted_cdf").tolist()
    return ColumnProfile(filled=filled, empty=empty, mean=known.mean(), quantiles=quantiles)
