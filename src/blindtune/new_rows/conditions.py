"""Conditions on a table's columns, as standard SQL in which the user's names and values stay text."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blindtune.features.columns import Column
from blindtune.features.dates import SERIAL, SERIAL_OF_1970
from blindtune.new_rows.values import column_values
from blindtune.tables.numbers import Numbers

TRUTH_AS_DIGIT = {"true": "1", "false": "0"}
"""SQLite and MySQL store true and false as digits. Other databases take a digit in quotes for either."""


@dataclass(frozen=True)
class Interval:
    """The values from `low` to below `high`."""

    low: float = -math.inf
    high: float = math.inf
    takes_empty: bool = True

    def __and__(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high), self.takes_empty and other.takes_empty)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return ((self.low <= values) & (values < self.high)) | (np.isnan(values) & self.takes_empty)


@dataclass(frozen=True, eq=False)
class Variable(ABC):
    """Something that a tree can split on."""

    expression: str
    """The column in SQL, NULL wherever the study took a cell as empty."""
    values: np.ndarray

    def threshold(self, below: float, above: float) -> float:
        """The number with the fewest digits in the middle half between two neighbouring values."""
        middle, coarsest = (below + above) / 2, -math.ceil(math.log10(above - below)) - 1
        rounded = (round(middle, digits) for digits in range(coarsest, coarsest + 4))
        return next((number for number in rounded if abs(number - middle) <= (above - below) / 4), middle) + 0.0

    def sql(self, interval: Interval) -> str:
        if interval.low >= interval.high:
            return f"{self.expression} IS NULL"
        if (interval.low, interval.high) == (-math.inf, math.inf):
            return f"{self.expression} IS NOT NULL"
        test = self._test(interval.low, interval.high)
        return f"({test} OR {self.expression} IS NULL)" if interval.takes_empty else test

    @abstractmethod
    def _test(self, low: float, high: float) -> str: ...


@dataclass(frozen=True, eq=False)
class Measure(Variable):
    def _test(self, low: float, high: float) -> str:
        return " AND ".join(self._comparisons(low, high))

    def _comparisons(self, low: float, high: float) -> list[str]:
        bounds = ((">=", low), ("<", high))
        return [f"{self.expression} {sign} {self._literal(bound)}" for sign, bound in bounds if math.isfinite(bound)]

    def _literal(self, value: float) -> str:
        return f"{value:.15g}"


@dataclass(frozen=True, eq=False)
class Date(Measure):
    pattern: str

    def threshold(self, below: float, above: float) -> float:
        return math.ceil((below + above) / 2)  # a date alone compares rightly with text that also has a time

    def _literal(self, value: float) -> str:
        if self.pattern == SERIAL:
            return str(int(value) + SERIAL_OF_1970)
        day = str(np.datetime64(int(value), "D"))
        return day.replace("-", "") if self.pattern == "%Y%m%d" else quoted_text(day)


@dataclass(frozen=True, eq=False)
class Angle(Measure):
    """Its values start at `cut`, and those in the table at `start`, so an interval may cross the table's seam."""

    period: float
    cut: float
    start: float

    def _test(self, low: float, high: float) -> str:
        ends = max(low, self.cut), min(high, self.cut + self.period)
        low, high = (float(f"{(end - self.start) % self.period + self.start:.9g}") for end in ends)
        return super()._test(low, high) if low < high else f"({' OR '.join(self._comparisons(low, high))})"


@dataclass(frozen=True, eq=False)
class Level(Variable):
    """One value of a category or a flag: 1 in the rows that have it, and 0 in those that have another."""

    literals: list[str]
    """The ways in which the table spells it."""

    def _test(self, low: float, high: float) -> str:
        if len(self.literals) == 1:
            return f"{self.expression} {'=' if low > 0 else '<>'} {self.literals[0]}"
        return f"{self.expression} {'IN' if low > 0 else 'NOT IN'} ({', '.join(self.literals)})"


def variables_of(column: Column, numbers: Numbers, rows: np.ndarray) -> list[Variable]:
    values = column_values(column, numbers, rows)
    expression = _null_if(quoted_name(column.name), (f"{code:.15g}" for code in column.missing))
    if column.kind in ("category", "flag"):
        cells = numbers.table.columns[column.name].take(rows).cast(pa.large_string()).to_numpy()
        return _levels(column, expression, values, cells)
    if column.kind == "date":
        return [Date(expression, values, column.pattern)]
    if column.period:
        written = column_values(column.but(period=0), numbers, rows)
        if not np.array_equal(written, values, equal_nan=True):
            start = -column.period / 2 if np.nanmin(written) < 0 else 0
            return [Angle(expression, values, column.period, column.cut, start)]
    return [Measure(expression, values)]


def _levels(column: Column, expression: str, values: np.ndarray, cells: np.ndarray) -> list[Variable]:
    is_empty = np.isnan(values)
    if column.kind == "category":
        expression = _null_if(expression, map(quoted_text, sorted(filter(None, {*cells[is_empty]}))))
    levels: list[Variable] = []
    for value in range(len(column.levels)) or np.unique(values[~is_empty])[-1:]:
        spellings = sorted({*cells[values == value]})
        spellings += sorted({TRUTH_AS_DIGIT[word] for word in map(str.lower, spellings) if word in TRUTH_AS_DIGIT})
        in_words = column.kind == "category" or any(word.strip().isalpha() for word in spellings)
        literals = list(map(quoted_text, spellings)) if in_words else [f"{value:.15g}"]
        levels.append(Level(expression, np.where(is_empty, np.nan, values == value), literals))
    return levels


def _null_if(expression: str, literals: Iterable[str]) -> str:
    for literal in literals:
        expression = f"NULLIF({expression}, {literal})"
    return expression


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
