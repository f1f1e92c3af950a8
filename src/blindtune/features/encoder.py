"""What a study keeps in order to read new rows as it read its own."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field
from threadpoolctl import threadpool_limits

from blindtune.errors import InputError, suggest
from blindtune.features.axes import Axes
from blindtune.features.batches import Correction, new_batches
from blindtune.features.columns import Columns
from blindtune.features.counts import Genes
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.features.texts import Texts
from blindtune.model import Value
from blindtune.tables.numbers import Numbers
from blindtune.tables.spec import Reading
from blindtune.tables.table import Table

READING_KEYS = (*Reading.model_fields, "layer", "compensate", "missing_values")


class Encoder(Value):
    data: Data
    coding: Columns | Genes | Texts = Field(discriminator="family")
    axes: Axes | None = None
    correction: Correction | None = None
    study_format: int = 2
    """Before format 3, FCS files were not compensated, and an AnnData's antibodies counted as genes."""

    def open(self, source: Any, settings: Mapping[str, Any] | None = None) -> Table:
        """A path or a table in memory. `settings` are `data.` keys that differ from the study's."""
        stated = {key.removeprefix("data."): value for key, value in (settings or {}).items()}
        if unknown := sorted(stated.keys() - {*READING_KEYS}):
            raise InputError(f"data.{unknown[0]} does not tell how a file is read. {suggest(unknown[0], READING_KEYS)}")
        try:
            data = Data.model_validate(self.data.model_dump() | ({"obsm": None} if "layer" in stated else {}) | stated)
        except ValueError as error:
            problem = error.errors()[0]  # type: ignore[attr-defined]
            raise InputError(f"data.{problem['loc'][0]}: {problem['msg']}, not {problem['input']!r}.") from None
        reading = {
            "counts": None if self.data.obsm else isinstance(self.coding, Genes),
            "new_rows": "obsm" not in stated,
        }
        if self.study_format < 3:
            reading |= {"compensate": False, "genes_only": False}
        table, remarks = open_table(source, data, self.coding.expected, **reading), list[str]()
        if axes := self.axes or self._axes_of_donors():
            with threadpool_limits(1):
                table, remarks = axes.aligned(table)
        elif self.data.obsm:
            remarks = ["Took the components to be in the study's axes, which the study holds too little to check."]
        return replace(table, remarks=tuple(remarks))

    def _axes_of_donors(self) -> Axes | None:
        """A study of format 2 stored no axes, but some of its rows."""
        if not (self.data.obsm and isinstance(self.coding, Columns)) or self.coding.donors is None:
            return None
        columns = [column for column in self.coding.columns if re.fullmatch(r"column_\d+", column.name)]
        units, offsets = np.array([(column.unit, column.offset) for column in columns]).reshape(-1, 2).T
        rows = (self.coding.donors[:, : len(columns)] * units + offsets).astype(np.float32)
        names, complete = [column.name for column in columns], rows[~np.isnan(rows).any(axis=1)]
        return Axes(names=names, landmarks=complete, from_obsm=True) if complete.size else None

    def encode(self, table: Table) -> np.ndarray:
        """A row like those of `Features.matrix` for each row of the table; NaN where it cannot be used."""
        with threadpool_limits(1):
            matrix = self.coding.encode(table)
            if self.correction is None:
                return matrix
            batches = new_batches(table, self.data.batch)
            return self.correction.apply(matrix, batches.names, batches.codes)

    def lacking_errors(self, table: Table, rows: np.ndarray) -> list[str]:
        """The study's error columns that these rows do not have, or leave empty."""
        numbers, found = Numbers(table), {name: table.find(name) for name in self.data.errors.values()}
        return [name for name, own in found.items() if not own or np.isnan(numbers.require(own)[rows]).all()]

    def errors(self, table: Table, rows: np.ndarray, n_measures: int) -> np.ndarray:
        """Standard deviations of these rows, in the shape of the measures; 0 for a measure that has none."""
        columns = self.coding.columns if isinstance(self.coding, Columns) else []
        names = [name for own in columns for name in own.names][:n_measures]
        units = {table.find(own.name): (names.index(own.name), own.unit) for own in columns if own.name in names}
        errors, numbers = np.zeros((len(rows), n_measures), np.float32), Numbers(table)
        for stated, name in self.data.errors.items():
            if (feature := table.require(stated, "data.errors")) not in units:
                raise InputError(f"{table.source}: data.errors: {feature!r} is not among the measures. Remove it.")
            column, unit = units[feature]
            values = numbers.require(table.require(name, "data.errors"))[rows] / unit
            if (values < 0).any() or np.isnan(values).all():
                place = table.place(rows[(values < 0).argmax()], name)
                raise InputError(f"{place}: a standard deviation is a number from 0 up. Correct it.")
            errors[:, column] = np.where(np.isnan(values), np.nanmedian(values), values)
        return errors

    def remarks(self, table: Table) -> list[str]:
        """What the user should know about how new rows, as `open` gave them, are taken."""
        on_batches = self.correction.remarks(new_batches(table, self.data.batch)) if self.correction else []
        return [*table.remarks, *(self.coding.remarks(table) if isinstance(self.coding, Columns) else ()), *on_batches]

    def identify(self, table: Table) -> tuple[str, pa.ChunkedArray]:
        """The name and the cells of the id column, or else of the row numbers."""
        name = (self.data.id and table.find(self.data.id)) or table.index
        return (name, table.columns[name]) if name else ("row", pa.chunked_array([np.arange(len(table))]))
