"""The one way in for a study's rows and for new ones."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError
from blindtune.features.spec import Data
from blindtune.tables.frames import arrow_column, from_arrow
from blindtune.tables.numbers import is_text
from blindtune.tables.reader import from_memory, read_table
from blindtune.tables.table import Form, Table


def open_table(source: Any, data: Data, expected: Sequence[str] = (), **reading: Any) -> Table:
    """`source` is a path, or a table in memory. `expected` are more columns that it should have.

    `reading` holds fields of `Form` that take the place of what `data` says.
    """
    roles = (data.id, data.label, data.hints, data.batch, data.text)
    named = (*roles, *data.columns, *data.exclude, *data.errors.values(), *expected)
    form = Form(**data.form(), layer=data.layer, keep_empty_rows=True, expected=tuple(filter(None, named)))
    form = replace(replace(form, counts=data.takes_counts, compensate=data.compensate), **reading)
    table = read_table(Path(source), form) if isinstance(source, str | os.PathLike) else from_memory(source, form)
    if not (markers := data.missing_values):
        return table
    words = pa.array([own if isinstance(own, str) else f"{own:.15g}" for own in markers])
    blanked = {
        name: pc.if_else(pc.is_in(cells, words.cast(cells.type)), "", cells)
        for name, cells in table.columns.items()
        if is_text(cells) and name != table.find(data.id or table.index or "")
    }
    return replace(table, columns=table.columns | blanked)


def with_columns(table: Table, columns: Mapping[str, Any]) -> Table:
    for name, values in columns.items():
        cells = from_arrow(pa.table({name: arrow_column(values)}), name, Form())
        if len(cells) != len(table) or name in table.columns:
            raise InputError(f"{name}: give one for each of the {len(table)} rows, and no column named {name}.")
        table = replace(table, columns=table.columns | cells.columns)
    return table


def example_table(name: str) -> Table:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    columns = dict(zip(bunch.feature_names, bunch.data.T, strict=True))
    return from_arrow(pa.table(columns | {"label": bunch.target_names[bunch.target].astype(str)}), name, Form())
