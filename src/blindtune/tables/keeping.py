"""A table that was handed over in memory, as files from which it comes back the same."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from blindtune.files import replacing
from blindtune.tables.frames import from_arrow
from blindtune.tables.table import Counts, Form, Table
from blindtune.tables.writing import write_table

KEY = b"blindtune"


def save_table(table: Table, path: Path) -> None:
    if table.counts:
        from scipy import sparse

        with replacing(path.with_suffix(".npz")) as scratch, scratch.open("wb") as file:
            sparse.save_npz(file, table.counts.matrix, compressed=False)
    about = [
        table.index,
        table.reduced,
        table.remarks,
        table.form.obsm,
        table.form.layer,
        table.counts and table.counts.genes,
    ]
    write_table(path, pa.table(table.columns, metadata={KEY: json.dumps(about)}))


def pandas_index(data: Any) -> Any:
    """That of a DataFrame, a Series or an AnnData; otherwise None."""
    return data.index if hasattr(data, "iloc") else getattr(data, "obs_names", None)


def save_index(index: Any, path: Path) -> None:
    """With its names, levels and types. One of mixed types is kept as text."""
    import pandas as pd

    try:
        cells = pa.Table.from_pandas(pd.DataFrame({"": False}, index))
    except (pa.ArrowException, TypeError):
        cells = pa.Table.from_pandas(pd.DataFrame({"": False}, index.map(str)))
    write_table(path, cells)


def load_index(path: Path) -> Any:
    return pyarrow.parquet.read_table(path).to_pandas().index if path.exists() else None


def load_table(path: Path) -> Table:
    cells = pyarrow.parquet.read_table(path)
    table = from_arrow(cells, "the data", Form())
    if KEY not in (cells.schema.metadata or ()):  # format 1
        return table
    index, reduced, remarks, obsm, layer, genes = json.loads(cells.schema.metadata[KEY])
    if genes:
        from scipy import sparse

        table = replace(table, counts=Counts(sparse.load_npz(path.with_suffix(".npz")), genes))
    return replace(table, form=Form(obsm=obsm, layer=layer), index=index, reduced=reduced, remarks=tuple(remarks))
