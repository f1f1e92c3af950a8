"""Cells to numbers, whether they are written 1,234.5 or 1.234,5."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError
from blindtune.tables.durations import is_timed, text_seconds, typed_seconds
from blindtune.tables.table import Table

MISSING = (
    "", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "none", "missing", "-", "--", "\u2013", "\u2014", ".",
    "?", "#n/a", "#div/0!", "#num!", "#value!", "inf", "-inf", "+inf", "infinity", "-infinity",
)  # fmt: skip
TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
SPACES = " '\u2019"
PADDING = "% \u00a0\u202f"
SIGNS = "(?:us|ca|au|nz|hk|mx|nt|[acrs])?[$]|[\u00a2-\u00a5\u0e3f\u20a0-\u20bf\uffe5]|z\u0142|k\u010d|(?:kr|rs|fr)[.]"
CODES = (
    "usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|ron|brl|mxn|ars|clp|cop|zar|krw|sgd|hkd|twd"
    "|thb|idr|myr|php|vnd|try|rub|uah|ils|aed|sar|egp|ngn|kes|kr|rs"
)
CURRENCY = f"{SIGNS}|{CODES}"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{SPACES}]\d{{3}})+"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?$"


REWRITES = (
    ("([0-9])[.,][-\u2013\u2014]+($| )", r"\1\2"),  # 12.- is a whole price
    (rf"^([-+(]?) ?(?:(?:{SIGNS}) ?|(?:{CODES}) )([-+(]?[\d.,])", r"\1\2"),
    (rf"^([-+(]?)(?:{CODES})(-?\d[\d.,']*[.,]\d\d\)?)$", r"\1\2"),  # without cents, rs123 is an id
    (rf"([\d.,]\)?) ?(?:{CURRENCY})([-)]?)$", r"\1\2"),
    (r"^(?:\(([\d.,][^()]*)\)|([\d.,][^-]*)-)$", r"-\1\2"),  # accounts write (1.5) and 1.5-
    (rf"^(?:{CURRENCY}) ?-$", "0"),  # and $ - for nothing
)
PLAIN_SIGNS = str.maketrans("\u2212\u00a0\u202f", "-  ")
PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_number_text(cell: str) -> bool:
    text = cell.strip(PADDING).lower().translate(PLAIN_SIGNS)
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    return text in TRUTHS or any(re.match(pattern, text) for pattern in PATTERNS.values())


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


@dataclass(frozen=True)
class _Cells:
    """A text column, with which of its cells are filled and which are numbers under each decimal mark."""

    text: pa.ChunkedArray
    filled: np.ndarray
    fits: dict[str, np.ndarray]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "_Cells":
        column = column.fill_null("")
        distinct = pa.chunked_array([column.unique()])
        text = pc.utf8_lower(pc.utf8_trim(distinct, PADDING))
        for sign, plain in PLAIN_SIGNS.items():
            text = pc.replace_substring(text, chr(sign), chr(plain))
        for pattern, replacement in REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
        filled = ~pc.is_in(text, pa.array(MISSING, text.type)).to_numpy()
        if pc.is_in(text, pa.array(TRUTHS, text.type)).to_numpy().any():
            for word, digit in TRUTHS.items():
                text = pc.replace_substring_regex(text, f"^{word}$", digit)
        fits = {mark: pc.match_substring_regex(text, rule).to_numpy() for mark, rule in PATTERNS.items()}
        rows = pc.index_in(column, distinct).to_numpy()
        return cls(text.take(rows), filled[rows], {mark: fit[rows] for mark, fit in fits.items()})

    @property
    def numeric(self) -> np.ndarray:
        return self.fits["."] | self.fits[","]

    @property
    def is_number_column(self) -> bool:
        return 2 * self.numeric.sum() >= self.filled.sum()

    def votes(self) -> int:
        """Cells that only a decimal point explains, less those that only a decimal comma does."""
        return int(self.fits["."].sum()) - int(self.fits[","].sum())


class Numbers:
    """Reads a table's columns as numbers. A missing or infinite value becomes NaN."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.in_seconds: set[str] = set()
        """The columns read so far that hold durations or times of day."""

    def require(self, name: str) -> np.ndarray:
        values = self.read(name, must=True)
        if values is None:
            raise InputError(f"{self.table.source}: column {name!r} does not hold numbers. Name another.")
        return values

    def times(self, name: str) -> np.ndarray:
        """A number for every row that puts it in time order. Dates become days."""
        values = self.read(name)
        if values is None:
            import pandas as pd

            cells = self.table.columns[name].to_pandas()
            dates = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
            values = ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
        if np.isnan(values).any():
            place = self.table.place(int(np.isnan(values).argmax()), name)
            raise InputError(f"{place}: every row needs a time: a number, or a date such as 2024-01-31.")
        return values

    def read(self, name: str, *, must: bool = False) -> np.ndarray | None:
        """None for a column of text or dates. A stray word among numbers is an error."""
        column = self.table.columns[name]
        kind = column.type
        if is_text(column):
            values = self._from_text(name, must)
        elif is_timed(kind):
            self.in_seconds.add(name)
            values = typed_seconds(column)
        elif pa.types.is_null(kind) or pa.types.is_boolean(kind) or _is_numeric(kind):
            values = pc.cast(column, pa.float64(), safe=False).to_numpy()
        else:
            return None
        return None if values is None else np.where(np.isfinite(values), values, np.nan)

    def _from_text(self, name: str, must: bool) -> np.ndarray | None:
        column = self.table.columns[name]
        plain = None if self.table.form.decimal == "," else _plain_numbers(column)
        if plain is not None and (not _could_be_thousands(column) or self._file_votes >= 0):
            return plain
        cells = _Cells.of(column)
        if not cells.is_number_column:
            if (seconds := text_seconds(self.table, name, cells.text, cells.filled, must)) is not None:
                self.in_seconds.add(name)
            if seconds is not None or not must:
                return seconds
        mark = self._decimal_mark(name, cells)
        if (wrong := np.flatnonzero(cells.filled & ~cells.fits[mark])).size:
            raise InputError(
                f"{self.table.place(wrong[0], name)}: {column[wrong[0]].as_py()!r:.60} is not a number. "
                "Correct it, or leave the column out."
            )
        self._check_one_currency(name)
        text = pc.replace_substring_regex(cells.text, f"[{SPACES}{'.' if mark == ',' else ','}]", "")
        text = pc.if_else(cells.filled, pc.replace_substring(text, ",", "."), None)
        return pc.cast(text, pa.float64()).to_numpy()

    def _check_one_currency(self, name: str) -> None:
        found = pc.extract_regex(pc.utf8_lower(self.table.columns[name]), f"(?P<currency>{CURRENCY})")
        marks = pc.struct_field(found, "currency")
        if len(currencies := marks.drop_null().unique()) > 1:
            row = pc.index(marks, currencies[1]).as_py()
            both = " and ".join(map(str.upper, currencies[:2].to_pylist()))
            raise InputError(f"{self.table.place(row, name)}: it mixes {both}. Convert it, or leave the column out.")

    def _decimal_mark(self, name: str, cells: _Cells) -> str:
        if self.table.form.decimal:
            return self.table.form.decimal
        unsure = pc.match_substring_regex(cells.text, "[.,]").to_numpy() & cells.numeric
        if not unsure.any():
            return "."
        if votes := cells.votes() or self._file_votes:
            return "." if votes > 0 else ","
        commas = np.flatnonzero(pc.match_substring(cells.text, ",").to_numpy() & cells.numeric)
        if commas.size:
            raise InputError(
                f"{self.table.place(commas[0], name)}: the comma in {cells.text[commas[0]].as_py()!r} could mark "
                f'decimals or thousands. Set {self.table.form.section}.decimal to "," or ".".'
            )
        return "."

    @cached_property
    def _file_votes(self) -> int:
        """Which decimal mark the file uses where a column alone cannot tell."""
        heads = (_Cells.of(column[:2000]) for column in self.table.columns.values() if is_text(column))
        return sum(cells.votes() for cells in heads if cells.is_number_column)


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _plain_numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    try:
        return pc.cast(pc.if_else(pc.equal(column, ""), None, column), pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _could_be_thousands(column: pa.ChunkedArray) -> bool:
    """Whether every point stands as in 1.234, which a file with decimal commas means as a thousand."""
    dotted = column.filter(pc.match_substring(column, "."))
    return len(dotted) > 0 and all(
        pc.all(pc.match_substring_regex(part, PATTERNS[","])).as_py() for part in (dotted[:100], dotted)
    )
