"""A table's columns in the user's units, with nothing filled in. Rules and drift are both stated in these."""

import numpy as np
import pyarrow as pa

from blindtune.features.angles import unwrapped
from blindtune.features.cells import as_words, level_codes, without
from blindtune.features.columns import Column, Columns
from blindtune.features.dates import as_days
from blindtune.features.encoder import Encoder
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Table


def single_columns(encoder: Encoder) -> list[Column]:
    """The study's columns that hold one value in a cell. Texts, genes and vectors have none."""
    columns = encoder.coding.columns if isinstance(encoder.coding, Columns) else []
    return [column for column in columns if column.kind != "vector"]


def cells_of(column: Column, table: Table) -> pa.ChunkedArray:
    return table.columns[table.require(column.name, "the study's columns")]


def column_values(column: Column, numbers: Numbers, rows: np.ndarray) -> np.ndarray:
    """A number for each of these rows, and NaN for an empty cell.

    A date is days since 1970. A category is its place among the levels, or their count if it is none of them.
    """
    if column.kind == "date":
        return as_days(cells_of(column, numbers.table).take(rows), column.pattern)
    if column.kind == "category":
        words = as_words(cells_of(column, numbers.table).take(rows))
        codes = level_codes(words, column.levels)
        return np.where(words.is_null().to_numpy(), np.nan, np.where(codes < 0, len(column.levels), codes))
    values = without(column.cells_in(numbers)[rows], column.missing)  # the whole column tells the decimal mark
    return unwrapped(values, column.cut, column.period) if column.period else values
