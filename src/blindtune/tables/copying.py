"""A table with some rows removed, in the form in which the user saved it."""

import gzip
from pathlib import Path

import numpy as np

from blindtune.limits import MAX_TEXT_BYTES
from blindtune.tables.reader import choose_sheet
from blindtune.tables.table import Table
from blindtune.text import read_text, split_lines


def copy_without(table: Table, path: Path, removed: np.ndarray, destination: Path) -> None:
    """`table` was read from `path`; `removed` marks the rows to leave out."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with destination.open("wb") as file:
            np.save(file, np.load(path)[~removed])
    elif suffix == ".h5ad":
        import anndata

        anndata.read_h5ad(path)[~removed].write_h5ad(destination)
    elif table.lines is None or table.line_counts is None:
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.parquet.read_table(path).filter(~removed), destination)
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

    book = openpyxl.load_workbook(path, data_only=True)
    sheet = choose_sheet(book, table.form, table.source)
    rows = [row for number, row in enumerate(sheet.values, 1) if number not in removed]
    sheet.delete_rows(1, sheet.max_row)
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            cell = sheet.cell(number, column, value)
            if isinstance(value, str):
                cell.data_type = "s"  # text that starts with = stays text
    book.save(destination)
