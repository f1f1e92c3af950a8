"""Dates, in whichever way a column writes them, as days since 1970."""

import re
import warnings

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError
from blindtune.features.cells import as_words
from blindtune.tables.numbers import is_text
from blindtune.tables.table import Table

ISO = "ISO8601"
SERIAL = "serial"
"""As spreadsheets count days, from the end of 1899."""
SERIAL_OF_1970 = 25_569
LAST_SERIAL = 50_000
"""In 2036. Larger numbers under such a name are more often Modified Julian Dates."""
DATE_NAME = re.compile(
    r"(.* )?(date|datetime|timestamp|datum|dob|birthday|birthdate)( .*)?|.*ed (on|at)"
    r"|((last|first) )?(seen|created|updated|modified|joined|login)"
)
MOST_UNREADABLE = 0.02
"""The share of a column's dates that may be mistyped. They count as missing."""


def as_days(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Dates that are not written in `pattern` may be in the ISO form."""
    days = _parsed(cells, pattern)
    return _parsed(cells, ISO) if np.isnan(days).all() else days


def _parsed(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    import pandas as pd

    text = as_words(cells).to_pandas()
    if pattern == SERIAL:
        return pd.to_numeric(text, errors="coerce").to_numpy(float) - SERIAL_OF_1970
    dates = pd.to_datetime(text, errors="coerce", utc=True, format=pattern)
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()


def date_patterns(cells: pa.ChunkedArray) -> list[str]:
    """The patterns that fit a column of text or dates. Two fit where nothing tells the day from the month."""
    from pandas.tseries.api import guess_datetime_format

    if not (is_text(cells) or pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)):
        return []
    sample = pa.chunked_array([as_words(cells).drop_null().unique()[:5_000]])
    if len(sample) < 2 or not re.search(r"\d+\D+\d", first := sample[0].as_py()):
        return []
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(first, dayfirst) for dayfirst in (False, True)} - {None}
    patterns = [ISO] if re.match(r"\d{4}[-/]\d\d", first) else sorted(guesses)
    return [pattern for pattern in patterns if np.isnan(as_days(sample, pattern)).mean() < MOST_UNREADABLE]


def number_pattern(name: str, cells: pa.ChunkedArray, values: np.ndarray) -> str | None:
    """How a column that is named like a date holds it as a number: 45322 or 20240131."""
    if not DATE_NAME.fullmatch(name):
        return None
    low, high = np.nanmin(values), np.nanmax(values)
    pattern = SERIAL if 10_000 <= low < high < LAST_SERIAL else "%Y%m%d" if 1.8e7 < low < high < 2.2e7 else None
    return pattern if pattern and (np.isnan(_parsed(cells, pattern)) == np.isnan(values)).all() else None


def check_dates(table: Table, name: str, pattern: str) -> None:
    """Stops at dates in another form than `pattern`, which would be swapped or taken as missing."""
    cells = table.columns[name]
    words, filled = as_words(cells), as_words(cells).is_valid().to_numpy()
    unreadable = np.flatnonzero(filled & np.isnan(as_days(cells, pattern)))
    if not len(unreadable):
        return
    swapped = unreadable[~np.isnan(_parsed(cells.take(unreadable), _swapped(pattern)))]
    if len(swapped) or len(words.take(unreadable).unique()) >= MOST_UNREADABLE * len(words.drop_null().unique()):
        row = int((swapped if len(swapped) else unreadable)[0])
        raise InputError(
            f"{table.place(row, name)}: {words[row].as_py()!r:.60} is not written like the study's dates "
            f"({_example(pattern)}). Write all of the column as 2024-01-31."
        )


def order_remark(table: Table, name: str, pattern: str) -> str | None:
    """On new dates that could all be read with the day and the month swapped."""
    if not re.match(r"%[dm]\W%[dm]", pattern):
        return None
    days, others = (_parsed(table.columns[name], order) for order in (pattern, _swapped(pattern)))
    if np.isnan(others[~np.isnan(days)]).any() or np.array_equal(days, others, equal_nan=True):
        return None
    return f"{name}: no date tells the day from the month. They were read like the study's ({_example(pattern)})."


def _swapped(pattern: str) -> str:
    return re.sub("%[dm]", lambda match: "%m" if match[0] == "%d" else "%d", pattern)


def _example(pattern: str) -> str:
    import pandas as pd

    return {ISO: "2024-01-31", SERIAL: "45322"}.get(pattern) or pd.Timestamp(2024, 1, 31).strftime(pattern)
