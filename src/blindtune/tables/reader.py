"""The one way in for every table: data, fold tables and QC tables."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, suggest
from blindtune.limits import MAX_CELLS, MAX_TEXT_BYTES, check_shape
from blindtune.tables.delimited import read_delimited, without_empty_rows
from blindtune.tables.header import HEAD_ROWS, find_start
from blindtune.tables.memory import from_array, from_arrow
from blindtune.tables.table import Form, Table

OTHER_FORMATS = (".xls", ".ods", ".json", ".feather", ".h5", ".npz", ".pkl", ".rds", ".fits", ".zip")
MAX_SHEET_BYTES = MAX_TEXT_BYTES // 4


def read_table(path: Path, form: Form) -> Table:
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS or path.is_dir():
        raise InputError(f"{path}: not a table that can be read. Use CSV, TSV, Parquet, .xlsx, .npy or .h5ad.")
    reader = {".parquet": _parquet, ".pq": _parquet, ".npy": _npy, ".xlsx": _xlsx, ".h5ad": _h5ad}.get(suffix)
    if reader is None:
        return read_delimited(path, form)
    try:
        with warnings.catch_warnings(action="ignore"):
            return reader(path, form)
    except (
        OSError,
        ValueError,
        EOFError,
        KeyError,
        SyntaxError,
        zipfile.BadZipFile,
        pa.ArrowException,
    ) as error:
        raise InputError(f"{path}: cannot read it as {suffix}: {error}") from None


def _npy(path: Path, form: Form) -> Table:
    return from_array(np.load(path, mmap_mode="r"), str(path), form)


def _parquet(path: Path, form: Form) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
        return from_arrow(file.read(), str(path), form)


def choose_sheet(book: Any, form: Form, source: str) -> Any:
    if form.sheet is not None:
        if form.sheet not in book.sheetnames:
            raise InputError(f"{source}: there is no sheet {form.sheet!r}. {suggest(form.sheet, book.sheetnames)}")
        return book[form.sheet]
    widths = [max(map(_filled, s.iter_rows(max_row=HEAD_ROWS, values_only=True)), default=0) for s in book.worksheets]
    # A sheet with one cell a row holds notes.
    used = [sheet for sheet, width in zip(book.worksheets, widths, strict=True) if width >= min(max(widths), 2) > 0]
    if len(used) > 1:
        names = ", ".join(sheet.title for sheet in used)
        raise InputError(f"{source}: several sheets hold data ({names}). Set {form.section}.sheet to one.")
    return (used or book.worksheets)[0]


def _filled(row: tuple[Any, ...]) -> int:
    return sum(cell is not None for cell in row)


def _xlsx(path: Path, form: Form) -> Table:
    import openpyxl

    source = str(path)
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_SHEET_BYTES:
            raise InputError(f"{source}: it unpacks to more than {MAX_SHEET_BYTES:,} bytes. Save it as Parquet.")
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        sheet = choose_sheet(book, form, source)
        sheet.reset_dimensions()  # some writers state a size far from the true one
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values]
    finally:
        book.close()
    width = max(map(len, rows), default=0)
    check_shape(source, len(rows), width)
    rows = [row + [""] * (width - len(row)) for row in rows]
    start = find_start(rows[:HEAD_ROWS], form, source)
    body = rows[start.first_row :]
    columns = {
        name: pa.chunked_array([[row[index] for row in body]], pa.string()) for index, name in enumerate(start.names)
    }
    lines = np.arange(len(body)) + start.first_row + 1
    return without_empty_rows(Table(source, columns, form, lines, np.ones_like(lines), start.remarks))


def _h5ad(path: Path, form: Form) -> Table:
    """One `obsm` entry, the observation names as `obs_names`, and the `obs` columns that the user names."""
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"{path}: reading .h5ad needs the extra: pip install '.[anndata]'") from None

    with h5py.File(path) as file:
        entries = list(file.get("obsm", ()))
        key = form.obsm or (entries[0] if len(entries) == 1 else None)
        if key not in entries:
            remedy = suggest(key or "", entries) if entries else "Add one, such as X_pca."
            raise InputError(f"{path}: {form.section}.obsm must name an obsm entry. {remedy}")
        if getattr(file["obsm"][key], "size", 0) > MAX_CELLS:
            check_shape(str(path), *file["obsm"][key].shape)
        values, obs = read_elem(file["obsm"][key]), read_elem(file["obs"])
    matrix = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    known = from_arrow(pa.Table.from_pandas(obs, preserve_index=False), str(path), form)
    named = {name: known.columns[name] for name in filter(None, map(known.find, form.expected))}
    columns = {"obs_names": pa.chunked_array([obs.index.astype(str).tolist()])} | named
    return Table(
        str(path), columns | from_array(matrix, str(path), form).columns, form, index="obs_names", reduced=True
    )
