"""How the columns of an ordinary table become numbers."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np

from blindtune.errors import InputError, listing
from blindtune.features.angles import unwrapped
from blindtune.features.cells import as_indicators, as_lists, as_vectors, as_words, unlisted, without
from blindtune.features.dates import as_days, check_dates, order_remark
from blindtune.features.missing import fill_from_nearest
from blindtune.model import Value
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Table

NUMERIC = ("number", "flag")
LARGEST_VALUE = 1e18
FEW_ROWS = 10
"""Fewer new rows may leave a column empty by chance."""


class Column(Value):
    """One column of the table. What it holds is encoded as (value - offset) / unit."""

    name: str
    kind: Literal["number", "flag", "category", "date", "vector"]
    offset: float = 0
    unit: float = 1
    missing: list[float] = []
    fill: list[float] = []
    """What stands in for an empty cell, encoded."""
    levels: list[str] = []
    has_rarer: bool = False
    """Whether the study's own rows had values beyond the `levels`."""
    pattern: str = ""
    width: int = 1
    period: float = 0
    """Of an angle, one turn. Its values are first moved by whole turns, to lie from `cut` to `cut` + `period`."""
    cut: float = 0

    @property
    def names(self) -> list[str]:
        """Those of its columns in the matrix."""
        if self.kind == "category":
            return [f"{self.name} = {level}" for level in self.levels[len(self.levels) == 2 :]]
        return [f"{self.name}[{n}]" for n in range(self.width)] if self.kind == "vector" else [self.name]

    def encode(self, cells: Any) -> np.ndarray:
        """Rows by columns. The cells of a number or a flag come as numbers, and those of a vector as lists."""
        if self.kind == "category":
            values = as_indicators(cells, self.levels)
        elif self.kind == "vector":
            values = as_vectors(cells, self.width)
        elif self.kind == "date":
            values = as_days(cells, self.pattern)[:, None]
        else:
            values = without(cells, self.missing)[:, None]
            values = unwrapped(values, self.cut, self.period) if self.period else values
        values = values - float(self.offset)  # the only copy, since a column of vectors can be large
        values /= self.unit
        if self.fill:
            values = np.where(np.isnan(values), self.fill, values)
        values = values.clip(-LARGEST_VALUE, LARGEST_VALUE, out=values).astype(np.float32, copy=False)
        return np.add(values, 0.0, out=values)  # no -0.0

    def cells_in(self, numbers: Numbers) -> Any:
        """Its cells in a table of new rows, as `encode` takes them."""
        table = numbers.table
        name = table.require(self.name, "the study's columns")
        if self.kind in NUMERIC:
            return numbers.require(name)
        if self.kind == "date":
            check_dates(table, name, self.pattern)
        lists = as_lists(table.columns[name]) if self.kind == "vector" else None
        return table.columns[name] if lists is None else lists

    def is_empty(self, cells: Any) -> bool:
        if self.kind == "category":  # whose unknown values are encoded like empty ones
            return as_words(cells).null_count == len(cells)
        return bool(np.isnan(self.but(fill=[]).encode(cells)).all())

    def but(self, **changes: Any) -> "Column":
        return self.model_copy(update=changes)


class Columns(Value):
    family: Literal["columns"] = "columns"
    columns: list[Column]
    n_scaled: int = 0
    donors: np.ndarray | None = None
    """Rows of the study, whose cells fill the empty ones of others."""
    is_complete: bool = False
    """Whether the study's own table had a value in every cell."""

    @property
    def expected(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def names(self) -> list[str]:
        return [name for column in self.columns for name in column.names]

    @property
    def blocks(self) -> list[int]:
        return [number for number, column in enumerate(self.columns) for _ in column.names]

    def encode(self, table: Table) -> np.ndarray:
        numbers = Numbers(table)

        def encoded(column: Column) -> np.ndarray:
            try:
                cells = column.cells_in(numbers)
                if len(table) >= FEW_ROWS and column.is_empty(cells):
                    raise InputError(
                        f"{table.source}: column {column.name!r} has no value that the study can use, in any row. "
                        "Fill it in, or run a study without it."
                    )
                return column.encode(cells)
            except (ValueError, NotImplementedError):
                raise InputError(f"{table.source}: column {column.name!r} held a {column.kind} in the study.") from None

        return self.filled(side_by_side(map(encoded, self.columns), len(table), len(self.blocks)))

    def remarks(self, table: Table) -> Iterator[str]:
        """On the cells of new rows that `encode` takes, but perhaps not as they were meant."""
        numbers = Numbers(table)
        for column in self.columns:
            name = table.require(column.name, "the study's columns")
            if len(table) < FEW_ROWS and column.is_empty(column.cells_in(numbers)):
                yield f"{column.name}: no row has a value."
            elif column.kind == "date" and (remark := order_remark(table, name, column.pattern)):
                yield remark
            elif column.levels and not column.has_rarer and (words := unlisted(table.columns[name], column.levels)):
                yield (
                    f"{column.name}: {listing(list(dict.fromkeys(words)))} ({len(words):,} of the rows) matches none "
                    "of the study's categories, which can make a row noise. Empty such a cell to place the row by its "
                    "other columns."
                )

    def filled(self, matrix: np.ndarray) -> np.ndarray:
        if self.donors is not None:
            fill_from_nearest(matrix, self.donors, self.blocks, self.n_scaled)
        matrix[np.isnan(matrix).any(axis=1)] = np.nan
        return matrix


def side_by_side(parts: Iterable[np.ndarray], rows: int, width: int) -> np.ndarray:
    """Holds one part at a time."""
    matrix, start = np.empty((rows, width), np.float32), 0
    for part in parts:
        matrix[:, start : start + part.shape[1]] = part
        start += part.shape[1]
    return matrix
