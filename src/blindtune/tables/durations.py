"""Durations and times of day, as seconds."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError
from blindtune.tables.table import Table, plain_name

DAY = 86_400
CLOCK = r"\d+:[0-5]\d:[0-5]\d(\.\d+)?"
UNIT = r"(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms)"
DURATION = (
    rf"^-?((\d+ days?,? \+?)?{CLOCK}|(\d+(\.\d+)? ?{UNIT},? ?)+"
    r"|p(\d+[wd])+|p(\d+[wd])*t(\d+(\.\d+)?[hms])+)$"
)
"""As in 1:02:03, 2 days 01:02:03, 1h 20m and ISO 8601's PT1H20M."""
TWO_PARTS = r"^(\d+):([0-5]\d(?:\.\d+)?)$"
METRES = r"^-?[\d.]+ ?m$"
LABELS = r"^\d+[ds]$"
"""Such as 3D films, and people in their 30s."""
DURATION_NAME = re.compile(r"duration|elapsed|length|run ?time|pace|\blap|wait|spent|latency|delay")


def is_timed(kind: pa.DataType) -> bool:
    return pa.types.is_duration(kind) or pa.types.is_time(kind)


def typed_seconds(column: pa.ChunkedArray) -> np.ndarray:
    ticks = column.cast(pa.int32() if pa.types.is_time32(column.type) else pa.int64())
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
    return ticks.cast(pa.float64(), safe=False).to_numpy() / per_second


def text_seconds(table: Table, name: str, text: pa.ChunkedArray, filled: np.ndarray, must: bool) -> np.ndarray | None:
    """None unless most cells are durations.

    `text` is the column in lower case. With `must`, it is known to hold numbers, so 30s is no label.
    """
    import pandas as pd

    filled = filled & ~pc.equal(text, "nat").to_numpy()
    first = text.take(np.flatnonzero(filled)[:100])
    if not pc.any(pc.match_substring_regex(first, f"{DURATION}|{TWO_PARTS}")).as_py():
        return None
    # 12:30 is minutes and seconds in a duration or beside 1:12:30, and otherwise the time of day.
    is_minutes = _is_named_duration(name) or pc.any(pc.match_substring_regex(text, CLOCK)).as_py()
    text = pc.replace_substring_regex(text, TWO_PARTS, r"\1min \2s" if is_minutes else r"\1h \2min")
    fits = pc.match_substring_regex(text, DURATION).to_numpy()
    if 2 * fits.sum() <= filled.sum():
        return None
    unclear = METRES if _is_named_duration(name) or "time" in name.lower() else f"{METRES}|{LABELS}"
    if not must and pc.match_substring_regex(text.filter(fits), unclear).to_numpy().all():
        return None
    cells = pc.if_else(fits, text, None).to_pandas()
    cells = cells.mask(cells.str.match("-?p", na=False), cells.str.upper())
    cells = cells.str.replace(r"(?<=[\d ])(hr|min|sec)s\b", r"\1", regex=True)
    seconds = pd.to_timedelta(cells, errors="coerce").dt.total_seconds().to_numpy()
    if (wrong := np.flatnonzero(filled & np.isnan(seconds))).size:
        raise InputError(
            f"{table.place(wrong[0], name)}: {table.columns[name][wrong[0]].as_py()!r:.60} is not a duration. "
            "Correct it, or leave the column out."
        )
    return seconds


def is_time_of_day(name: str, column: pa.ChunkedArray) -> bool:
    """Of a column that was read as seconds."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return pa.types.is_time(column.type)
    on_clock = pc.match_substring_regex(column[:1_000], r"^\d?\d:\d\d")
    return bool(pc.any(on_clock).as_py()) and not _is_named_duration(name)


def _is_named_duration(name: str) -> bool:
    return bool(DURATION_NAME.search(plain_name(name)))
