"""A table's columns in the user's units, with nothing filled in. Rules and drift are both stated in these."""

import numpy as np

from blindtune.features.angles import unwrapped
from blindtune.features.cells import as_words, level_codes, without
from blindtune.features.columns import Column, Columns
from blindtune.features.dates import as_days
from blindtune.features.encoder import Encoder
from blindtune.tables.numbers import Numbers


def single_columns(encoder: Encoder) -> list[Column]:
    """The study's columns that hold one value in a cell. Texts, genes and vectors have none."""
    columns = encoder.coding.columns if isinstance(encoder.coding, Columns) else []
    return [column for column in columns if column.kind != "vector"]


def column_values(column: Column, numbers: Numbers, rows: np.ndarray) -> np.ndarray:
    """A number for each of these rows, and NaN for an empty cell.

    A date is days since 1970. A category is its place among the levels, or their count if it is none of them.
    """
    name = numbers.table.require(column.name, "the study's columns")
    if column.kind == "date":
        return as_days(numbers.table.columns[name].take(rows), column.pattern)
    if column.kind == "category":
        words = as_words(numbers.table.columns[name].take(rows))
        codes = level_codes(words, column.levels)
        return np.where(words.is_null().to_numpy(), np.nan, np.where(codes < 0, len(column.levels), codes))
    values = without(numbers.require(name)[rows], column.missing)  # the whole column tells the decimal mark
    return unwrapped(values, column.cut, column.period) if column.period else values
