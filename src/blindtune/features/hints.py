"""The known class of a few rows, from a column of the table or from a file beside it."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError
from blindtune.features.cells import as_words
from blindtune.tables.reader import read_table
from blindtune.tables.table import Form, Table
from blindtune.tables.writing import FORMULA


def column_hints(table: Table, column: str) -> dict[int, str]:
    """By input row."""
    words = as_words(table.columns[table.require(column, "data.hints")]).combine_chunks()
    return dict(zip(pc.indices_nonzero(words.is_valid()).to_pylist(), words.drop_null().to_pylist(), strict=True))


def file_hints(path: Path, id_name: str, ids: pa.ChunkedArray) -> dict[int, str]:
    """The file has the column `hint`, and the study's id column or else `row`, as map.html saves it."""
    table = read_table(path, Form(header=True))
    hints = column_hints(table, table.require("hint", "data.hints_path"))
    by_id = id_name not in ("row", "hint") and table.find(id_name)
    keys = table.texts(by_id or table.require("row", "data.hints_path"))
    rows = {str(key): row for row, key in enumerate(ids.to_pylist() if by_id else range(len(ids)))}
    found = {}
    for line, hint in hints.items():
        if (key := _unguarded(keys[line].strip())) not in rows:
            raise InputError(f"{table.place(line, by_id or 'row')}: the study's table has no row {key!r}. Correct it.")
        found[rows[key]] = _unguarded(hint)
    return dict(sorted(found.items()))


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub(f"^'(?={FORMULA.pattern})", "", text)
