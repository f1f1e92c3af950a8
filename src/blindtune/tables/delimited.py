"""CSV and its relatives."""

import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from blindtune.errors import InputError
from blindtune.limits import MAX_TEXT_BYTES, check_shape
from blindtune.tables.header import HEAD_ROWS, find_start
from blindtune.tables.table import Form, Table
from blindtune.text import read_text

DELIMITERS = [",", ";", "\t", "|"]
HEAD_CHARACTERS = 4_000_000
SNIFFED_CHARACTERS = 4_000
LINE_END = re.compile(r"\r+\n|\r")


def read_delimited(path: Path, form: Form) -> Table:
    source = str(path)
    text = LINE_END.sub("\n", read_text(path, MAX_TEXT_BYTES, form.encoding).content).rstrip("\x1a")
    head = text[: text.rfind("\n", 0, HEAD_CHARACTERS) + 1] if len(text) > HEAD_CHARACTERS else text
    delimiter = form.delimiter or _sniff(head)
    reader = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(row, reader.line_num) for row in itertools.islice(reader, HEAD_ROWS)]
    except csv.Error as error:
        raise InputError(f"{source}: line {reader.line_num}: {error}. Is a quote left open?") from None
    start = find_start([row for row, _ in rows], form, source)
    check_shape(source, text.count("\n") - 1, len(start.names))

    lines_above = rows[start.first_row - 1][1] if start.first_row else 0
    offset = sum(len(line) + 1 for line in head.split("\n", lines_above)[:lines_above])
    body = pa.py_buffer(text[offset:].encode())
    del text
    cells, records = _parse(body, start.names, delimiter, source, lines_above)
    counts = 1 + sum(_line_breaks(column) for column in cells.columns) + np.zeros(len(cells), int)
    lines = lines_above + records + np.cumsum(counts - 1) - (counts - 1)
    columns = {name: _unquote(pc.utf8_trim_whitespace(cells[name])) for name in start.names}
    return without_empty_rows(Table(source, columns, form, lines, counts, start.remarks))


def without_empty_rows(table: Table) -> Table:
    """Also drops the header where it comes again, as in files that were joined."""
    assert table.lines is not None and table.line_counts is not None
    empty, header = np.ones(len(table), bool), np.ones(len(table), bool)
    for name, column in table.columns.items():
        empty &= pc.equal(column, "").to_numpy()
        header &= pc.equal(column, "" if name.startswith("Unnamed: ") else name).to_numpy()
        if not (empty | header).any():
            return table
    keep = ~(empty | header)
    columns = {name: column.filter(keep) for name, column in table.columns.items()}
    return Table(table.source, columns, table.form, table.lines[keep], table.line_counts[keep], table.remarks)


def _sniff(head: str) -> str:
    import clevercsv

    lines = [line for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    # The last lines lie below any title. Quoted text says nothing about the delimiter, and slows the search.
    sample = [re.sub(r'"[^"]*"', "x", line)[:SNIFFED_CHARACTERS] for line in lines[-30:]]
    present = [mark for mark in DELIMITERS if 2 * sum(mark in line for line in sample) > len(sample)]
    if len(present) < 2:
        return present[0] if present else ","
    cut = "\n".join(line[:200] if len(line) == SNIFFED_CHARACTERS else line for line in sample)
    dialect = clevercsv.Sniffer().sniff(cut, delimiters=present)
    return (dialect and dialect.delimiter) or present[-1]


def _parse(
    body: pa.Buffer, names: list[str], delimiter: str, source: str, lines_above: int
) -> tuple[pa.Table, np.ndarray]:
    """Every cell as text, and each row's number among the records of `body`, from 1."""
    skipped: list[int] = []
    ragged: list[str] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{delimiter}") and not row.text.startswith("#"):
            ragged.append(f"line {lines_above + row.number} has {row.actual_columns} cells, not {len(names)}")
            return "error"
        skipped.append(row.number)
        return "skip"

    if body.size == 0:
        raise InputError(f"{source}: there are no rows below the header.")
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 25),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        problem = ragged[0] if ragged else str(error)[:200]
        raise InputError(f"{source}: {problem} (the delimiter is {delimiter!r}). Correct or remove it.") from None
    return cells, np.delete(np.arange(1, len(cells) + len(skipped) + 1), np.array(skipped, int) - 1)


def _line_breaks(column: pa.ChunkedArray) -> np.ndarray:
    return pc.count_substring(column, "\n").to_numpy()


def _unquote(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The parser takes a quote for text when a space stands before it."""
    if not pc.any(pc.starts_with(column, '"')).as_py():
        return column
    return pc.replace_substring_regex(column, r'^"([^"]*)"$', r"\1")
