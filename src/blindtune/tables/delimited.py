"""CSV and its relatives. Arrow parses; this finds the delimiter, and accounts for every line."""

import csv
import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from blindtune.errors import InputError
from blindtune.limits import MAX_TEXT_BYTES, check_shape
from blindtune.tables.header import HEAD_ROWS, find_start, without_repeated_header
from blindtune.tables.numbers import MISSING, is_number_text
from blindtune.tables.table import Form, Table
from blindtune.text import read_text

DELIMITERS = ("\t", ";", "|", ",")
"""The first wins a tie, since commas also mark decimals."""
ALIGNING = (r"[ \t]+", r"[ \t]{2,}")
HEAD_CHARACTERS = 4_000_000
LINE_END = re.compile(r"\r+\n|\r")
COMMENTS = re.compile(r"(?:\s*?^(?!#\S*?[,;\t]-?[\d.]+[,;\t\n])(#.*)\n)++(?=(.*))", re.MULTILINE)
"""A line such as #12,3.5 is a row."""


def read_delimited(path: Path, form: Form) -> Table:
    source = str(path)
    text = LINE_END.sub("\n", read_text(path, MAX_TEXT_BYTES, form.encoding).content).rstrip("\x1a\n") + "\n"
    text, above = _without_comments(text)
    delimiter = form.delimiter or _delimiter(_head(text), form.expected)
    if delimiter in ALIGNING:
        text, delimiter = _as_tabs(text, delimiter), "\t"

    lines = _head(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in itertools.islice(reader, HEAD_ROWS)]
    start = find_start([row for row, _ in rows], form, source)
    check_shape(source, text.count("\n") - 1, len(start.names))
    skipped = rows[start.first_row - 1][1] if start.first_row else 0
    if skipped > start.first_row + len(start.names):
        raise InputError(f"{source}: a quote above line {above + skipped} is left open. Close or remove it.")
    body = _Body(text[sum(map(len, lines[:skipped])) :].encode(), start.names, delimiter, above + skipped + 1)
    del text
    try:
        columns, first_lines, line_counts = body.rows(form.keep_empty_rows)
    except (_BadLine, pa.ArrowInvalid) as error:
        raise InputError(f"{source}: {error}") from None
    table = Table(source, columns, form, first_lines, line_counts, start.remarks, units=start.units)
    return without_repeated_header(table)


def _without_comments(text: str) -> tuple[str, int]:
    """Less the comments that open it, and their number of lines. The last may be the header, as NumPy writes it."""
    if not (match := COMMENTS.match(text)):
        return text, 0
    last, numbers_follow = match[1], any(map(is_number_text, re.split(r"[\s,;|]+", match[2])))
    may_be_header = last.count('"') % 2 == 0 and (numbers_follow or not last.startswith("# "))
    end = match.start(1) if may_be_header else match.end()
    return text[end:].removeprefix("# "), text.count("\n", 0, end)


def _head(text: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), HEAD_CHARACTERS))
    return [line + "\n" for line in text[:HEAD_CHARACTERS].split("\n", 20 * HEAD_ROWS)[:-1]]


def _as_tabs(text: str, gap: str) -> str:
    trimmed = re.sub(r"(?m)^[ \t]+|(?<![ \t])[ \t]+$", "", text)
    return re.sub(rf'("[^"\n]*")|{gap}', lambda match: match[1] or "\t", trimmed)


def _delimiter(lines: list[str], expected: tuple[str, ...]) -> str:
    """The one that gives the most rows of one width, and then the most numbers."""

    def agreeing(mark: str) -> tuple[float, float]:
        aligned = mark in ALIGNING
        own = _as_tabs("".join(lines[:HEAD_ROWS]), mark).splitlines() if aligned else lines
        reader = csv.reader(own, delimiter="\t" if aligned else mark, skipinitialspace=True)
        rows = list(filter(None, itertools.islice(reader, HEAD_ROWS)))
        width, count = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))
        numbers = sum(is_number_text(cell) for row in rows[-9:] for cell in row[:50]) / 9
        return (count / len(rows), numbers) if width > 1 and (numbers > 1.5 or not aligned) else (0, 0)

    if lines and lines[0].strip() in expected:  # one column, of texts
        return "\x1f"  # which no text holds
    scores = {mark: agreeing(mark) for mark in DELIMITERS}
    if max(scores.values())[0] < 0.5:
        scores |= {mark: agreeing(mark) for mark in ALIGNING}
    return max(scores, key=scores.__getitem__) if max(scores.values())[0] else ","


class _BadLine(Exception):
    pass


class _Body:
    """The lines below the header. Each ends up in one row, unless it is blank or a comment."""

    def __init__(self, content: bytes, names: list[str], delimiter: str, first_line: int) -> None:
        self._content, self._names, self._delimiter, self._first_line = content, names, delimiter, first_line
        self._starts = np.r_[0, np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1]
        field = rf' *"(?:[^"]|"")*+" *|[^"\n{re.escape(delimiter)}][^\n{re.escape(delimiter)}]*+|'
        self._well_quoted = re.compile(rf"(?:{field})(?:{re.escape(delimiter)}(?:{field}))*+")

    def rows(self, keep_empty: bool) -> tuple[dict[str, pa.ChunkedArray], np.ndarray, np.ndarray]:
        """The cells as text, each row's first line, and its number of lines."""
        if not self._content:
            raise _BadLine("there are no rows below the header.")
        try:
            cells, lines, counts = self._records(quoted=True)
        except _BadLine:
            if self._delimiter != "\t":
                raise
            cells, lines, counts = self._records(quoted=False)  # most writers of TSV never quote
        columns = {name: _unquote(pc.utf8_trim_whitespace(cells[name].fill_null(""))) for name in self._names}
        empty = np.ones(len(lines), bool)
        for column in columns.values():
            empty &= pc.equal(column, "").to_numpy()
        for row in np.flatnonzero(empty) if keep_empty else ():
            text = self._text(lines[row]).strip(" ")
            empty[row] = text.startswith("#") or (not text and len(columns) > 1)
        if empty.any():
            columns = {name: column.filter(~empty) for name, column in columns.items()}
        return columns, lines[~empty] + self._first_line, counts[~empty]

    def _records(self, quoted: bool) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """A record of another width comes as a row of nulls."""
        odd: dict[int, tuple[int, int]] = {}

        def note(row: pyarrow.csv.InvalidRow) -> str:
            odd[row.number - 1] = (row.actual_columns, row.text.count("\n"))
            return "skip"

        cells = pyarrow.csv.read_csv(
            pa.BufferReader(self._content),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=1 << 25),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self._names, pa.string())),
        )
        whole = ~np.isin(np.arange(len(cells) + len(odd)), list(odd))
        counts = np.ones(len(whole), int)
        counts[whole] += sum(pc.count_substring(column, "\n").to_numpy() for column in cells.columns)
        counts[~whole] += np.array([breaks for _, breaks in odd.values()], int)
        lines = np.cumsum(counts) - counts
        for record in np.flatnonzero(~whole | (counts > 1)):
            self._check(lines[record], counts[record], odd.get(int(record), (0, 0))[0])
        if counts.sum() != len(self._starts) - 1:
            raise _BadLine(f"line {lines[-1] + self._first_line}: a quote is left open. Close or remove it.")
        return cells.take(pa.array(np.cumsum(whole) - 1, mask=~whole)) if odd else cells, lines, counts

    def _check(self, line: int, count: int, odd_width: int) -> None:
        text, where = self._text(line, count), f"line {line + self._first_line}"
        if count > 1 and (not self._well_quoted.fullmatch(text) or self._are_rows(text.split("\n"))):
            raise _BadLine(f"{where}: a quote opens here that takes in the lines below. Remove it, or quote the cell.")
        no_values = all(cell.strip().lower() in MISSING for cell in text.split(self._delimiter))
        if odd_width and not (no_values or text.startswith("# ") or (odd_width == 1 and text.startswith("#"))):
            raise _BadLine(
                f"{where} has {odd_width} cells, not {len(self._names)} (the delimiter is {self._delimiter!r}). "
                "Correct or remove it."
            )

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether what two stray quotes have made into one cell are rows of the table."""
        rows = [line.split(self._delimiter) for line in lines if line]
        if len(self._names) < 2 or any(len(row) < len(self._names) for row in rows):
            return False
        in_line = (sum(map(is_number_text, own)) > max(1, len(rows) / 2) for own in zip(*rows, strict=False))
        return any(in_line) or (self._delimiter == "\t" and all(len(row) == len(self._names) for row in rows))

    def _text(self, line: int, count: int = 1) -> str:
        return self._content[self._starts[line] : self._starts[min(line + count, len(self._starts) - 1)] - 1].decode()


def _unquote(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The parser takes a quote for text when a space stands before it."""
    if not pc.any(pc.starts_with(column, '"')).as_py():
        return column
    return pc.replace_substring_regex(column, r'^"([^"]*)"$', r"\1")
