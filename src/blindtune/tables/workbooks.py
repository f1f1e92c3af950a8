"""Spreadsheets, which calamine reads."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, listing, suggest
from blindtune.limits import MAX_TEXT_BYTES, check_shape
from blindtune.tables.header import HEAD_ROWS, find_start, without_repeated_header
from blindtune.tables.table import Form, Table

MAX_SHEET_BYTES = MAX_TEXT_BYTES // 4
Sheet = list[list[Any]]


def read_workbook(path: Path, form: Form) -> Table:
    source, sheets = str(path), read_sheets(path)
    chosen = choose_sheet(sheets, form, source)
    rows = [list(map(_text, row)) for row in sheets[chosen]]
    start = find_start(rows[:HEAD_ROWS], form, source)
    kept = [n for n in range(start.first_row, len(rows)) if form.keep_empty_rows or any(rows[n])]
    columns = {
        name: pa.chunked_array([[rows[n][own] for n in kept]], pa.string()) for own, name in enumerate(start.names)
    }
    lines = np.array(kept, int) + 1
    unused = [name for name, sheet in sheets.items() if sheet and name != chosen]
    remarks = (f"Read sheet {chosen}. Not used: {listing(unused)}.",) * bool(unused) + start.remarks
    return without_repeated_header(Table(source, columns, form, lines, np.ones_like(lines), remarks, units=start.units))


def read_sheets(path: Path) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_SHEET_BYTES:
                raise InputError(f"{path}: it unpacks to more than {MAX_SHEET_BYTES:,} bytes. Save it as Parquet.")
    sheets = {}
    with CalamineWorkbook.from_path(path) as book:
        for name in (own.name for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            check_shape(str(path), sheet.total_height, sheet.total_width)
            sheets[name] = sheet.to_python(skip_empty_area=False)
    return sheets


def choose_sheet(sheets: dict[str, Sheet], form: Form, source: str) -> str:
    if form.sheet is not None:
        if form.sheet not in sheets:
            raise InputError(f"{source}: there is no sheet {form.sheet!r}. {suggest(form.sheet, sheets)}")
        return form.sheet
    widths = {
        name: max((len(row) - row.count("") for row in rows[:HEAD_ROWS]), default=0) for name, rows in sheets.items()
    }
    # A sheet with one cell a row holds notes.
    used = [name for name, width in widths.items() if width >= min(max(widths.values()), 2) > 0]
    if len(used) > 1:
        raise InputError(f"{source}: several sheets hold data ({', '.join(used)}). Set {form.section}.sheet to one.")
    return next(iter(used or sheets))


def _text(cell: Any) -> str:
    """A workbook holds the whole number 7 as 7.0."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
