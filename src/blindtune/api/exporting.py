"""A copy of a study's input with the results added."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.api.handing import annotate
from blindtune.api.origin import restore_request
from blindtune.api.plan import make_plan
from blindtune.contracts import Given
from blindtune.errors import InputError
from blindtune.features.excluding import excluded_names
from blindtune.features.opening import example_table, open_table
from blindtune.features.spec import Data
from blindtune.files import replacing
from blindtune.store.folder import GIVEN_TABLE, StudyFolder
from blindtune.store.record import Record
from blindtune.tables.annotated import write_h5ad
from blindtune.tables.keeping import load_table
from blindtune.tables.numbers import Numbers, is_text
from blindtune.tables.reader import as_input_error
from blindtune.tables.table import Table
from blindtune.tables.writing import write_table

ENDINGS = (".csv", ".parquet", ".h5ad")
KEY = "blindtune"


def export(folder: StudyFolder, record: Record, results: pa.Table, to: Path) -> None:
    """`results` has a row for each input row, and their ids first."""
    if to.suffix not in ENDINGS:
        raise InputError(f"{to}: the name must end in {' or '.join(ENDINGS)}.")
    if to.exists() or to.is_symlink():
        raise InputError(f"{to} exists already. Name a new file.")
    if not to.parent.is_dir():
        raise InputError(f"{to}: there is no folder {to.parent}. Create it.")
    table, path = _unchanged_input(folder, record)
    if len(table) != len(results):
        raise InputError(f"{table.source} has {len(table):,} rows, and the study {len(results):,}. Run it anew.")
    annotated = path if path and path.suffix.lower() == ".h5ad" else None
    if to.suffix == ".h5ad":
        adata = _read_h5ad(annotated) if annotated else _as_anndata(table, results, record.section(Data))
        annotate(adata, results.to_pandas().iloc[:, 1:], KEY)
        with replacing(to) as scratch:
            write_h5ad(adata, scratch)
        return
    columns = _cells(_obs(table) if annotated else table, record.section(Data), to.suffix == ".csv")
    columns = columns or {results.column_names[0]: results.column(0)}
    names = results.column_names[1:]
    while columns.keys() & set(names):
        names = [f"{KEY}_{name}" for name in names]
    write_table(to, pa.table(columns | dict(zip(names, results.columns[1:], strict=True))))


def _unchanged_input(folder: StudyFolder, record: Record) -> tuple[Table, Path | None]:
    if record.origin.given:
        return load_table(folder.path / GIVEN_TABLE), None
    plan = make_plan(restore_request(record.origin, folder.path.resolve()), folder.path, Given())
    data, changes = plan.config.section(Data), plan.target.changed_inputs(record, folder)
    path = None if data.path is None else plan.config.path(data.path)
    if changes:
        raise InputError(f"The results no longer fit the input: {'; '.join(changes)}. Restore it, or run it anew.")
    if path is None:
        return example_table(data.example or ""), None
    return open_table(path, data.model_copy(update={"missing_values": None})), path


def _anndata() -> Any:
    try:
        import anndata
    except ImportError:
        raise InputError("An .h5ad file needs the extra: pip install '.[anndata]'") from None
    return anndata


def _read_h5ad(path: Path) -> Any:
    anndata = _anndata()
    with as_input_error(f"{path}: this version of anndata cannot read all of it. Upgrade it, or export to .csv"):
        return anndata.read_h5ad(path)


def _obs(table: Table) -> Table:
    kept = (table.index, *table.annotations)
    return replace(table, columns={name: cells for name, cells in table.columns.items() if name in kept})


def _as_anndata(table: Table, results: pa.Table, data: Data) -> Any:
    """X holds the counts, or else the columns of numbers. The other columns go to `obs`."""
    import pandas as pd

    names = pd.Index(results.column(0).to_pylist()).map(str)
    frame = (
        pa.table(_cells(table, data, False)).to_pandas().set_axis(names) if table.columns else pd.DataFrame(index=names)
    )
    if table.counts:
        from scipy.sparse import csr_matrix

        obs = _storable(frame)
        return _anndata().AnnData(csr_matrix(table.counts.matrix), obs, pd.DataFrame(index=table.counts.genes))
    excluded = excluded_names(table, data.exclude)[0]
    named = [table.find(own) for own in (data.id, data.label, table.index, *excluded, *table.annotations) if own]
    numbers = frame.drop(columns=list(filter(None, named))).select_dtypes("number", exclude="timedelta")
    obs = _storable(frame.drop(columns=numbers.columns))
    return _anndata().AnnData(numbers.to_numpy(np.float64), obs, pd.DataFrame(index=numbers.columns))


def _storable(obs: Any) -> Any:
    """An .h5ad holds numbers, flags and categories. Whatever else, such as a date or a list, becomes text."""
    others = [name for name, kind in obs.dtypes.items() if kind.kind not in "biuf"]
    obs = obs.assign(**{name: obs[name].map(str, na_action="ignore").astype("category") for name in others})
    return obs.rename(columns=lambda name: name.replace("/", "_"))  # HDF5 would take it for a path


def _cells(table: Table, data: Data, as_written: bool) -> dict[str, pa.ChunkedArray]:
    """A text file's cells are all text. CSV keeps them so; the other formats get numbers where that loses nothing."""
    columns, numbers = dict(table.columns), Numbers(table)
    for name, cells in table.columns.items():
        if table.lines is None or not is_text(cells) or name == table.find(data.id or ""):
            continue
        with suppress(InputError, pa.ArrowInvalid):
            # Among commas, -1,5 would pass for a formula, and 1,5 for text.
            if pc.any(pc.match_substring(cells, ",")).as_py() and (values := numbers.read(name)) is not None:
                columns[name] = pa.chunked_array([pa.array(values, from_pandas=True)])
            elif not as_written and not pc.any(pc.match_substring_regex(cells, r"^0[\dxX]")).as_py():
                filled = pc.if_else(pc.is_in(cells, pa.array(["", "NA"], cells.type)), None, cells)
                whole = pc.all(pc.match_substring_regex(filled, r"^-?\d+$")).as_py()
                columns[name] = filled.cast(pa.int64() if whole else pa.float64())
    return columns
