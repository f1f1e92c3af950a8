"""How the columns of an ordinary table become numbers."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from blindtune.errors import InputError
from blindtune.features.cells import encode_cells
from blindtune.features.missing import fill_from_nearest
from blindtune.model import Value
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Table

NUMERIC = ("number", "flag")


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

    @property
    def names(self) -> list[str]:
        """Those of its columns in the matrix."""
        if self.kind == "category":
            return [f"{self.name} = {level}" for level in self.levels[len(self.levels) == 2 :]]
        return [f"{self.name}[{n}]" for n in range(self.width)] if self.kind == "vector" else [self.name]

    @property
    def fields(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def but(self, **changes: Any) -> "Column":
        return self.model_copy(update=changes)


class Columns(Value):
    family: Literal["columns"] = "columns"
    columns: list[Column]
    n_scaled: int = 0
    donors: np.ndarray | None = None
    """Rows of the study, whose cells fill the empty ones of others."""

    @property
    def expected(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def blocks(self) -> list[int]:
        return [number for number, column in enumerate(self.columns) for _ in column.names]

    def encode(self, table: Table) -> np.ndarray:
        numbers = Numbers(table)

        def encoded(column: Column) -> np.ndarray:
            name = table.require(column.name, "the study's columns")
            try:
                return encode_cells(
                    numbers.require(name) if column.kind in NUMERIC else table.columns[name], column.fields
                )
            except (ValueError, NotImplementedError):
                raise InputError(f"{table.source}: column {name!r} held a {column.kind} in the study.") from None

        return self.filled(side_by_side(map(encoded, self.columns), len(table), len(self.blocks)))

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
