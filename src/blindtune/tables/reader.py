"""The one way in for every table: data, fold tables and QC tables, from a file or from memory."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError
from blindtune.limits import check_shape
from blindtune.tables import annotated, catalogues, cytometry, matrices, tenx
from blindtune.tables.delimited import read_delimited
from blindtune.tables.frames import arrow_column, from_array, from_arrow, from_pandas
from blindtune.tables.table import Form, Table
from blindtune.tables.workbooks import read_workbook

TEXT = "text"
"""The one column of a list of texts."""
EXTRAS = {"anndata": "anndata", "h5py": "anndata", "astropy": "astro", "flowio": "cytometry"}
OTHER_FORMATS = (".json", ".jsonl", ".feather", ".hdf5", ".loom", ".mtx", ".pkl", ".rds", ".zip")


def _npy(path: Path, form: Form) -> Table:
    return from_array(np.load(path, mmap_mode="r"), str(path), form)


def _parquet(path: Path, form: Form) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
        if any(map(pa.types.is_nested, file.schema_arrow.types)):  # lists take six times their size if read at once
            return from_arrow(pa.Table.from_batches(file.iter_batches(4096), file.schema_arrow), str(path), form)
        return from_arrow(file.read(), str(path), form)


Reader = tuple[Callable[[Path, Form], Table], tuple[str, ...]]
"""With the libraries that it adds to those which shape a result."""
READERS: dict[str, Reader] = {
    **dict.fromkeys((".parquet", ".pq"), (_parquet, ())),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (read_workbook, ("python-calamine",))),
    **dict.fromkeys((".fits", ".fit", ".fts"), (catalogues.read_fits, ("astropy",))),
    **dict.fromkeys((".vot", ".votable", ".xml"), (catalogues.read_votable, ("astropy",))),
    ".ecsv": (catalogues.read_ecsv, ("astropy",)),
    ".npy": (_npy, ()),
    ".npz": (matrices.read_npz, ()),
    ".h5ad": (annotated.read_h5ad, ("anndata",)),
    ".h5": (tenx.read_h5, ()),
    ".fcs": (cytometry.read_fcs, ("flowio",)),
}


def read_table(path: Path, form: Form) -> Table:
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending in OTHER_FORMATS:
        raise InputError(f"{path}: not a table that can be read. Use CSV, TSV, a 10x folder or {', '.join(READERS)}.")
    if not path.is_dir() and ending not in READERS:
        return replace(read_delimited(path, form), libraries=("chardet",))
    reader, libraries = (tenx.read_folder, ()) if path.is_dir() else READERS[ending]
    with as_input_error(f"{path}: cannot read it as {'a 10x folder' if path.is_dir() else ending}"):
        return replace(reader(path, form), libraries=libraries)


def from_memory(data: Any, form: Form) -> Table:
    import pandas as pd
    from scipy import sparse

    source = "the data"
    with as_input_error(f"The data, a {type(data).__name__}, is not a table"):
        if isinstance(data, Table):
            return replace(data, form=replace(form, obsm=data.form.obsm, layer=data.form.layer))
        if isinstance(data, pd.Series):
            data = data.to_frame(TEXT)
        if isinstance(data, pd.DataFrame):
            return from_pandas(data, source, form)
        if sparse.issparse(data):
            return matrices.from_sparse(data, source, form)
        if hasattr(data, "obsm"):
            return annotated.from_anndata(data, source, form)
        if hasattr(data, "colnames"):
            return catalogues.from_astropy(data, source, form)
        if isinstance(data, pa.Table) or hasattr(data, "get_columns"):  # Polars
            return from_arrow(pa.table(data), source, form)
        if is_texts(data):
            return from_arrow(pa.table({TEXT: arrow_column(list(data))}), source, form)
        if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
            data = np.ma.stack(data)
        return from_array(np.asanyarray(data), source, form)


def is_texts(data: Any) -> bool:
    """Whether this is a list, an array or a series of texts."""
    flat = isinstance(data, list | tuple) or len(getattr(data, "shape", ())) == 1
    return flat and any(isinstance(cell, str) for cell in data)


@contextmanager
def as_input_error(problem: str) -> Iterator[None]:
    """Each library has errors of its own for a file that it cannot read, and few of them are documented."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # noqa: BLE001
        if isinstance(error, ImportError) and (extra := EXTRAS.get((error.name or "").partition(".")[0])):
            raise InputError(f"{problem} without an extra: pip install '.[{extra}]'") from None
        raise InputError(f"{problem}: {str(error).strip() or type(error).__name__:.300}") from None
