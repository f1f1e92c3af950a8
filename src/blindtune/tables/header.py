"""Where a table starts among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow.compute as pc

from blindtune.errors import InputError, counted, listing
from blindtune.tables.numbers import MISSING, is_number_text
from blindtune.tables.table import Form, Table, column_names, numbered, plain_name

HEAD_ROWS = 300
NOT_FEATURES = re.compile(
    r"#|id|index|idx|row|row (number|num|no|names?)|rownames?|unnamed: \d+|index level \d+"
    r"|labels?|class(es)?|targets?|clusters?|(class|true|cluster|target) label"
)
"""Names, as `plain_name` gives them, of columns that number or classify the rows."""
RULER = re.compile(r"[ |+:]*[-=]{2}[-= |+:]*")
NO_UNIT = re.compile(r"|-+|[(\[].*[)\]]|units?|text|str(ing)?|char", re.IGNORECASE)
"""What a line of units has below a column of text."""
Row = list[str]


@dataclass(frozen=True)
class Start:
    names: list[str]
    first_row: int
    """The index of the first row below the header."""
    remarks: tuple[str, ...]
    units: dict[str, str] = field(default_factory=dict)


def find_start(rows: list[Row], form: Form, source: str) -> Start:
    rows = [[cell.strip() for cell in row] for row in rows]
    used = [index for index, row in enumerate(rows) if any(row) and not RULER.fullmatch("".join(row))]
    if not used:
        raise InputError(f"{source}: the file is empty.")
    shape = _Shape([rows[index] for index in used], form)
    titles = shape.count_titles()
    first, *below = (rows[index] for index in used[titles:])
    remarks = [f"Skipped {counted(titles, 'title line')} above the table."] * bool(titles)
    if not (form.header or (form.header is None and shape.is_header(first, below, source))):
        top = next((n for n, row in enumerate(rows[: used[titles]]) if shape.is_data(row)), used[titles])
        names = numbered(shape.width)
        return Start(names, top, (*remarks, f"No header: the columns are named {names[0]} to {names[-1]}."))

    header, last, units = shape.fit_width(first, source), used[titles], Row()
    if below and shape.is_second_header(header, below):
        units = [] if _spans_columns(header) else below[0]
        header, remark = _joined(header, below[0])
        last, remarks = used[titles + 1], [*remarks, remark]
    last += last + 1 < len(rows) and bool(RULER.fullmatch("".join(rows[last + 1])))
    names = column_names(header, source)
    return Start(names, last + 1, tuple(remarks), dict(zip(names, units, strict=False)))


def _joined(upper: Row, lower: Row) -> tuple[Row, str]:
    """Names above their units, or objects above their measures. A merged cell fills only its first column."""
    if not _spans_columns(upper):
        return upper, f"Skipped a line of units below the header: {listing(filter(None, lower), 5)}."
    objects: Iterable[str] = accumulate(upper, lambda before, own: own or before)
    return ["_".join(filter(None, pair)) for pair in zip(objects, lower, strict=True)], "Joined two header rows."


def _spans_columns(row: Row) -> bool:
    return len(set(row)) < len(row) or "" in row[1:-1]


def _is_word(cell: str) -> bool:
    return not is_number_text(cell) and cell.lower() not in MISSING


class _Shape:
    """What most rows look like. Ties go to the later rows, which are data."""

    def __init__(self, rows: list[Row], form: Form) -> None:
        self._rows, self._section = rows, form.section
        self._expected = {plain_name(name) for name in form.expected if not re.fullmatch(r"column_\d+", name)}
        self.width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        self._body = [row for row in rows if len(row) == self.width][-50:]
        self._numeric = [
            n
            for n, cells in enumerate(zip(*self._body, strict=True))
            if sum(map(is_number_text, cells)) > sum(map(_is_word, cells))
        ]

    def _words(self, row: Row) -> list[str]:
        """Those that stand where numbers belong."""
        return [row[n] for n in self._numeric if _is_word(row[n])]

    def _is_all_words(self, row: Row) -> bool:
        """Whether it has words, and no number but the unit 1, where numbers belong."""
        if len(row) != self.width or any(is_number_text(row[n]) and row[n] != "1" for n in self._numeric):
            return False
        return len(self._words(row)) > 1

    def _names_a_column(self, row: Row) -> bool:
        return not self._expected.isdisjoint(map(plain_name, row))

    def is_data(self, row: Row) -> bool:
        return len(row) == self.width and not self._words(row) and any(is_number_text(row[n]) for n in self._numeric)

    def count_titles(self) -> int:
        """Titles are narrower than the table, or mostly blank, or stand above a row that is plainly the header."""
        usual = np.median([sum(map(bool, row)) for row in self._body])
        for count, (row, after) in enumerate(pairwise(self._rows)):
            if self._names_a_column(row) and len(row) >= min(2, self.width):
                return count
            if len(row) != self.width:
                above_header = len(after) == self.width and not any(map(is_number_text, after))
            elif _spans_columns(after) and self._is_all_words(after) and sum(map(bool, row)) > 1:
                return count  # measures that repeat need their objects
            else:
                above_header = self._is_all_words(after) and self._is_names(after) and not _spans_columns(row)
            if len(row) >= self.width - 1 and 2 * sum(map(bool, row)) > usual and not above_header:
                return count
        return len(self._rows) - 1

    def _is_names(self, row: Row) -> bool:
        """And not units."""
        over_text = (cell for n, cell in enumerate(row) if n not in self._numeric)
        named = self._names_a_column(row) or any(
            NOT_FEATURES.fullmatch(plain_name(cell)) for cell in row if cell != "#"
        )
        return named or not all(map(NO_UNIT.fullmatch, over_text))

    def is_second_header(self, header: Row, below: list[Row]) -> bool:
        second = below[0]
        if not self._is_all_words(second) or second == header:
            return False
        words_recur = any(set(self._words(second)) & set(row) for row in below[1:])  # as "n.d." would
        return not words_recur and (_spans_columns(header) or not self._is_names(second))

    def fit_width(self, header: Row, source: str) -> Row:
        if len(header) == self.width - 1:  # rows that end in a delimiter, or R's unnamed row names
            return ["", *header] if any(row[-1] for row in self._body) else [*header, ""]
        if len(header) < self.width or any(header[self.width :]):
            raise InputError(
                f"{source}: the header has {len(header)} names but the rows have {self.width} cells. "
                "Decimal commas need quotes or another delimiter."
            )
        return header[: self.width]

    def is_header(self, first: Row, below: list[Row], source: str) -> bool:
        if len(first) != self.width or not below or not self._numeric or self._words(first):
            return True
        if self._names_a_column(first) or any(NOT_FEATURES.fullmatch(plain_name(cell)) for cell in first):
            return True
        own, *body = np.array([[_number(row[n]) for n in self._numeric] for row in (first, *self._body[1:])])
        own, rest = own[~np.isnan(own)], np.array(body).reshape(len(body), len(self._numeric))[:, ~np.isnan(own)]
        if len(own) > 1 and (own == np.arange(len(own))).all() and not (rest == own).all(axis=1).any():
            return True  # as pandas names the columns of an array
        if (not first[0] and all(row[0] for row in below)) or _stands_out(own, rest):
            raise InputError(
                f"{source}: the first row holds numbers, which could be data or column names. "
                f"Set {self._section}.header to true or false."
            )
        return False


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _stands_out(first: np.ndarray, body: np.ndarray) -> bool:
    """Years, doses and wavelengths run in order or in even steps, or lie far from the values below them."""
    if len(first) < 2 or not len(body := body[~np.isnan(body).any(axis=1)]):
        return False
    steps = np.diff([first, *body])
    in_order = np.abs(np.sign(steps).sum(axis=1)) == len(first) - 1
    even = np.ptp(steps, axis=1) < 0.02 * np.abs(steps).min(axis=1)
    far = np.abs(first - np.median(body, axis=0)) > 2 * np.ptp(body, axis=0)
    unlike = len(first) > 2 and any(own[0] and own[1:].mean() < 0.05 for own in (in_order, even))
    return bool(unlike or (in_order[0] and far.mean() > 0.5))


def without_repeated_header(table: Table) -> Table:
    """As in files that were joined."""
    assert table.lines is not None and table.line_counts is not None
    again = np.full(len(table), len(table.columns) > 1)
    for name, column in table.columns.items():
        again &= pc.equal(column, "" if name.startswith("Unnamed: ") else name).to_numpy()
        if not again.any():
            return table
    return replace(
        table,
        columns={name: column.filter(~again) for name, column in table.columns.items()},
        lines=table.lines[~again],
        line_counts=table.line_counts[~again],
        remarks=(*table.remarks, f"Skipped the header where it comes again, first in line {table.lines[again][0]}."),
    )
