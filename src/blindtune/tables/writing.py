"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from blindtune.files import replacing

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
BLOCK_ROWS = 20_000


def as_text(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    return _unguarded(map(as_text, row) for row in rows)


def _unguarded(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def csv_blocks(table: Any) -> Iterator[str]:
    """An Arrow table as CSV, a part at a time. A null becomes an empty cell."""
    yield csv_text([table.column_names])
    for block in table.to_batches(BLOCK_ROWS):
        yield _unguarded(zip(*map(_cells, block.columns), strict=True))


def write_table(path: Path, table: Any) -> None:
    """Write an Arrow table as CSV or Parquet, by the path's ending."""
    import pyarrow.parquet

    with replacing(path) as scratch, scratch.open("wb") as file:
        if path.suffix == ".parquet":
            pyarrow.parquet.write_table(table, file)
        else:
            file.writelines(block.encode() for block in csv_blocks(table))


def _cells(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.string()).to_pylist()  # the shortest text that reads back the same
    return list(map(as_text, column.to_pylist()))
