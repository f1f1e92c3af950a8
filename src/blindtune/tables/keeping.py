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
MATRICES = {"counts": ".npz", "scaled": ".scaled.npz"}


def save_table(table: Table, path: Path) -> None:
    from scipy import sparse

    about = {name: getattr(table, name) for name in ("index", "reduced", "remarks", "annotations", "units")}
    about |= {"obsm": table.form.obsm, "layer": table.form.layer}
    for name, ending in MATRICES.items():
        if counts := getattr(table, name):
            about[name] = counts.genes
            with replacing(path.with_suffix(ending)) as scratch, scratch.open("wb") as file:
                sparse.save_npz(file, counts.matrix, compressed=False)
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
    from scipy import sparse

    cells = pyarrow.parquet.read_table(path)
    table = from_arrow(cells, "the data", Form())
    if KEY not in (cells.schema.metadata or ()):  # format 1
        return table
    about = json.loads(cells.schema.metadata[KEY])
    if isinstance(about, list):  # format 2
        about = dict(zip(("index", "reduced", "remarks", "obsm", "layer", "counts"), about, strict=True))
    for name, ending in MATRICES.items():
        if genes := about.get(name):
            about[name] = Counts(sparse.load_npz(path.with_suffix(ending)), genes)
    about |= {name: tuple(about.get(name, ())) for name in ("remarks", "annotations")}
    form = Form(obsm=about.pop("obsm"), layer=about.pop("layer"))
    return replace(table, form=form, **about)
