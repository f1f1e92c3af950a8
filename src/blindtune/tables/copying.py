"""A table with some rows removed, in the form in which the user saved it."""

import gzip
from pathlib import Path

import numpy as np

from blindtune.errors import InputError
from blindtune.limits import MAX_TEXT_BYTES
from blindtune.tables.annotated import write_h5ad
from blindtune.tables.reader import READERS
from blindtune.tables.table import Table
from blindtune.tables.workbooks import choose_sheet, read_sheets
from blindtune.text import read_text, split_lines


def copy_without(table: Table, path: Path, removed: np.ndarray, destination: Path) -> None:
    """`table` was read from `path`; `removed` marks the rows to leave out."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with destination.open("wb") as file:
            np.save(file, np.load(path)[~removed])
    elif suffix == ".h5ad":
        import anndata

        write_h5ad(anndata.read_h5ad(path)[~removed], destination)
    elif suffix in (".parquet", ".pq"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.parquet.read_table(path).filter(~removed), destination)
    elif table.lines is None or table.line_counts is None or (suffix in READERS and suffix != ".xlsx"):
        raise InputError(f"{path}: folds cannot be written in this format. Save it as CSV, Parquet or .xlsx.")
    else:
        spans = zip(table.lines[removed], table.line_counts[removed], strict=True)
        lines = {int(line) for first, count in spans for line in range(first, first + count)}
        (_copy_sheet if suffix == ".xlsx" else _copy_text)(table, path, lines, destination)


def _copy_text(table: Table, path: Path, removed: set[int], destination: Path) -> None:
    text = read_text(path, MAX_TEXT_BYTES, table.form.encoding)
    kept = (line for number, line in enumerate(split_lines(text.content), 1) if number not in removed)
    content = text.encode("".join(kept))
    destination.write_bytes(gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)


def _copy_sheet(table: Table, path: Path, removed: set[int], destination: Path) -> None:
    import openpyxl

    book, sheets = openpyxl.Workbook(), read_sheets(path)
    book.remove(book.active)
    chosen = choose_sheet(sheets, table.form, table.source)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        kept = (row for number, row in enumerate(rows, 1) if name != chosen or number not in removed)
        for number, row in enumerate(kept, 1):
            for column, value in enumerate(row, 1):
                if value != "":
                    cell = sheet.cell(number, column, value)
                    cell.data_type = "s" if isinstance(value, str) else cell.data_type  # "=1+1" stays text
    book.save(destination)
