"""Astronomers' tables, which astropy reads: FITS, ECSV, VOTable, and its own tables in memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.limits import check_shape
from blindtune.tables.frames import arrow_column, from_arrow
from blindtune.tables.parts import Part, choose_part
from blindtune.tables.table import Form, Table


def read_fits(path: Path, form: Form) -> Table:
    from astropy.io import fits

    with fits.open(path, character_as_bytes=False, memmap=False) as file:
        parts = [
            Part(number, extension.name, extension.header["NAXIS2"])
            for number, extension in enumerate(file)
            if isinstance(extension, fits.BinTableHDU | fits.TableHDU)
        ]
        part, remarks = choose_part(parts, str(path), form)
        check_shape(str(path), part.rows, len(file[part.number].columns))
        return replace(from_astropy(_fits_table(file[part.number]), str(path), form), remarks=remarks)


def read_votable(path: Path, form: Form) -> Table:
    from astropy.io import votable

    tables = list(votable.parse(path).iter_tables())
    parts = [Part(number, table.name or table.ID or "", len(table.array)) for number, table in enumerate(tables, 1)]
    part, remarks = choose_part(parts, str(path), form)
    catalogue = tables[part.number - 1].to_table(use_names_over_ids=True)
    return replace(from_astropy(catalogue, str(path), form), remarks=remarks)


def read_ecsv(path: Path, form: Form) -> Table:
    from astropy import table

    return from_astropy(table.Table.read(path, format="ascii.ecsv"), str(path), form)


def from_astropy(catalogue: Any, source: str, form: Form) -> Table:
    """Masked cells are null. An array in each row becomes one column for each of its places, after the others."""
    columns = [part for name in catalogue.colnames for part in _plain_columns(name, catalogue[name])]
    names, cells, units = [], [], dict[str, str]()
    for name, values, unit in sorted(columns, key=lambda column: column[1].ndim > 1):
        for place, flat in enumerate(values.reshape(len(values), np.prod(values.shape[1:], dtype=int)).T, 1):
            names.append(f"{name}_{place}" if values.ndim > 1 else name)
            cells.append(_cells(flat))
            units |= {} if unit is None else {names[-1]: str(unit)}
    return replace(from_arrow(pa.table(cells, names), source, form), units=units)


def _fits_table(extension: Any) -> Any:
    """The standard compares TNULL with the stored integer. astropy compares it with the scaled one, and misses it."""
    from astropy import table

    nulls = {}
    for column in extension.columns:
        stored = extension.data.view(np.ndarray)[column.name]
        if column.null is not None and stored.dtype.kind in "iu" and (column.bzero or column.bscale not in (None, 1)):
            values, null = extension.data[column.name], int(column.null)
            # For an unsigned column, astropy also writes TNULL as the scaled value.
            as_astropy_writes = values.dtype.kind == "u" and not (stored == null).any()
            nulls[column.name] = (values if as_astropy_writes else stored) == null
            column.null = None
    catalogue = table.Table.read(extension)
    for name in nulls.keys() & set(catalogue.colnames):
        catalogue[name] = table.MaskedColumn(catalogue[name], mask=nulls[name].reshape(catalogue[name].shape))
    for column in extension.columns:
        if column.coord_type and column.format == "2D":  # a time, as whole days and their fraction
            catalogue[column.name] = catalogue[column.name].sum(axis=1)
    return catalogue


def _plain_columns(name: str, column: Any) -> Iterator[tuple[str, np.ma.MaskedArray, Any]]:
    """Names, masked arrays and units. Coordinates give several, such as `position.ra` and `position.dec`."""
    from astropy.coordinates import SkyCoord
    from astropy.time import Time, TimeDelta
    from astropy.utils.masked import get_data_and_mask

    if isinstance(column, SkyCoord):
        for part, values in column.to_table().columns.items():
            yield from _plain_columns(f"{name}.{part}", values)
    elif isinstance(column, Time | TimeDelta):
        values, unit = (column.unmasked.datetime64, None) if isinstance(column, Time) else (column.unmasked.sec, "s")
        yield name, np.ma.array(values, mask=column.mask), unit
    else:
        values, mask = get_data_and_mask(column)
        yield name, np.ma.array(np.asarray(values), mask=False if mask is None else mask), getattr(column, "unit", None)


def _cells(values: Any) -> pa.ChunkedArray:
    if values.dtype.kind == "S":
        values = np.ma.array(np.char.decode(values.data, "utf-8", "replace"), mask=values.mask)
    elif values.dtype.kind == "O":  # texts, or arrays of several lengths
        return arrow_column([cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in values.tolist()])
    return arrow_column(values)
