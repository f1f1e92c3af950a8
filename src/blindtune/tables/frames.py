"""Tables from Arrow, pandas and NumPy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError
from blindtune.limits import check_shape
from blindtune.tables.table import Form, Table, column_names, numbered


def arrow_column(values: Any) -> pa.ChunkedArray:
    """Masked cells and NaN become null. A column of mixed types becomes text, as a file would hold it."""
    if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and not dtype.isnative:
        values = values.astype(dtype.newbyteorder("="))
    if hasattr(values, "sparse"):
        values = values.sparse.to_dense()
    if np.ma.isMaskedArray(values) and values.dtype.kind in "OU":
        values = values.tolist()
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        column = pa.array(pd.Series(list(values), dtype=object).map(str, na_action="ignore"), from_pandas=True)
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def from_arrow(cells: pa.Table, source: str, form: Form) -> Table:
    check_shape(source, *cells.shape)
    columns = {}
    for name, column in zip(column_names(cells.column_names, source), cells.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            parts = [own.dictionary.cast(_plain(own.dictionary.type)).take(own.indices) for own in column.chunks]
            column = pa.chunked_array(parts, _plain(column.type.value_type))
        columns[name] = column.cast(_plain(column.type))
    stored = (cells.schema.pandas_metadata or {}).get("index_columns", ())
    named = [name for name in stored if isinstance(name, str) and name in columns and not name.startswith("__")]
    return Table(source, columns, form, index=next(iter(named), None))


def _plain(kind: pa.DataType) -> pa.DataType:
    """Few of Arrow's functions take these two."""
    return {pa.string_view(): pa.large_string(), pa.float16(): pa.float32()}.get(kind, kind)


def from_pandas(frame: Any, source: str, form: Form) -> Table:
    """An index that says more than the row number is the id."""
    import pandas as pd

    check_shape(source, *frame.shape)
    names, index = [_flat(name) for name in frame.columns], frame.index
    table = from_arrow(pa.table([arrow_column(own) for _, own in frame.items()], names), source, form)
    if index.names == [None] and index.equals(pd.RangeIndex(len(index))):
        return table
    name = _flat(tuple(own for own in index.names if own is not None)) or "index"
    name = f"{name}_index" if name in table.columns else name
    ids = arrow_column(index.map(_flat) if index.nlevels > 1 else index)
    return replace(table, columns=from_arrow(pa.table({name: ids}), source, form).columns | table.columns, index=name)


def _flat(name: Any) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def from_array(array: np.ndarray, source: str, form: Form, names: Sequence[str] = ()) -> Table:
    if array.dtype.names and array.ndim == 1:
        names, columns = array.dtype.names, [array[name] for name in array.dtype.names]
    elif array.ndim == 2 and array.dtype.kind in "biufOU":
        check_shape(source, *array.shape)
        columns = list((np.asarray(array) if isinstance(array, np.matrix) else array).T)
    else:
        raise InputError(f"{source}: expected rows by columns, not {array.dtype} of {array.shape}.")
    return from_arrow(pa.table(list(map(arrow_column, columns)), list(names) or numbered(len(columns))), source, form)
