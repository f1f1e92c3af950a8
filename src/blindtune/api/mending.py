"""Writing a finished study's damaged files again, as far as that takes no replay."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from blindtune.api.fingerprint import is_replayable
from blindtune.errors import InputError
from blindtune.reporting.publishing import Say, publish_again
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record


def mend(folder: StudyFolder, record: Record, say: Say) -> Record:
    if not (flawed := folder.flawed(record)):
        return record
    tables = {} if is_replayable(record) else dict(_earlier_tables(folder, record, flawed))
    return publish_again(folder, tables, say)


def _earlier_tables(folder: StudyFolder, record: Record, flawed: list[str]) -> Iterator[tuple[str, Any]]:
    """A study of an earlier method cannot be replayed, so its tables come from each other and from its stored map."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    from blindtune.maps.stored import IDS, stored_embedding

    if "labels.csv" in flawed and "labels.parquet" not in flawed:
        yield "labels.csv", parquet.read_table(folder.path / "labels.parquet")
    if IDS in flawed:
        return
    if "labels.parquet" in flawed and "labels.csv" not in flawed:
        types = {"cluster": pa.int32(), "confidence": pa.float32(), "fit_cluster": pa.int32()}
        types |= {f"level_{number}": pa.int32() for number in range(1, 5)}
        form = csv.ParseOptions(newlines_in_values=True), csv.ConvertOptions(column_types=types)
        with suppress(pa.ArrowInvalid):  # labels.csv was edited
            labels, ids = csv.read_csv(folder.path / "labels.csv", None, *form), parquet.read_table(folder.path / IDS)
            yield "labels.parquet", labels.set_column(0, ids.field(0), ids.column(0))  # the CSV's may be guarded
    if "embedding.csv" in flawed and record.best:
        with suppress(InputError):
            yield "embedding.csv", stored_embedding(folder, record, record.best)
