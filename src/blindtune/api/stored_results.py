"""A finished study's tables, read back from its folder."""

from typing import TYPE_CHECKING

from blindtune.errors import InputError
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record

if TYPE_CHECKING:
    import pyarrow as pa


def labels(folder: StudyFolder, record: Record) -> "pa.Table":
    from pyarrow import parquet

    folder.require_intact(record, "labels.parquet")
    return parquet.read_table(folder.path / "labels.parquet")


def described(folder: StudyFolder, record: Record, name: str, text_column: str) -> "pa.Table":
    """Without the apostrophes that keep a spreadsheet from running a name."""
    import pyarrow.compute as pc

    if name not in record.files:
        raise InputError(f"{folder.path} has no {name}: an earlier release wrote it. Run the study anew.")
    table = _csv(folder, record, name, {text_column: "string"})
    texts = pc.replace_substring_regex(table[text_column], r"^'(\s*[=+\-@]|[\t\r])", r"\1")
    return table.set_column(table.column_names.index(text_column), text_column, texts)


def drawn_map(folder: StudyFolder, record: Record) -> "pa.Table":
    """The exact ids, `x` and `y`. A study of format 1 has no map.csv: it drew the winner's map, flattened."""
    import numpy as np
    from pyarrow import parquet

    from blindtune.maps.stored import IDS, map_table
    from blindtune.reporting.drawing import flat

    folder.require_intact(record, IDS)
    name = "map.csv" if "map.csv" in record.files else "embedding.csv"
    ids, cells = parquet.read_table(folder.path / IDS), _csv(folder, record, name, {})
    points = np.column_stack([own.to_numpy() for own in cells.columns[1:]]).astype(np.float32)
    usable = ~np.isnan(points[:, 0])
    origin = np.where(usable, np.cumsum(usable) - 1, -1)
    return map_table(ids.column_names[0], ids.column(0), origin, flat(points[usable]))


def _csv(folder: StudyFolder, record: Record, name: str, types: dict[str, str]) -> "pa.Table":
    from pyarrow import csv

    folder.require_intact(record, name)
    form = csv.ParseOptions(newlines_in_values=True), csv.ConvertOptions(column_types=types)
    return csv.read_csv(folder.path / name, None, *form)
