"""What each column of a table is taken as."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError
from blindtune.features.angles import best_cut, period_of, unwrapped
from blindtune.features.cells import as_lists, as_words, folded, without
from blindtune.features.columns import Column
from blindtune.features.dates import check_dates, date_patterns, number_pattern
from blindtune.features.missing import find_sentinels
from blindtune.features.spec import Data
from blindtune.tables.durations import DAY, is_time_of_day
from blindtune.tables.header import NOT_FEATURES
from blindtune.tables.numbers import Numbers, is_text
from blindtune.tables.table import Table, plain_name

ID_NAME = re.compile(r"(?i:.*[ _.-](id|index|idx|no))|(?i:id[ _.-].*)|.*[a-z]I[Dd]")
CODE_NAME = re.compile(r"(.* )?(zip ?(code)?|post(al)? ?code|plz|code|fips|naics)")
AMOUNT_NAME = re.compile(r"\b(of|per|lines?|bytes|n|num|total|size|percent|pct)\b")
"""Words that make a name such as lines_of_code that of a measure."""
TEXT_NAME = re.compile(r"((first|last|full|given|family|customer|user) ?)?name|surname|e-?mail|comments?|notes?")
ERROR_WORD = r"(?:errors?|err|e|sigma|sig|unc|uncert|uncertainty|stderr|se)"
ERROR_NAMES = (
    rf"(.+?) ?{ERROR_WORD}(?: ?(?:[12]|lo|hi|low|high|lower|upper|plus|minus))?",
    rf"{ERROR_WORD} (.+)",
    r"(.+) ?err(.+)",
)
MOST_LEVELS = 50
LONG_VECTOR = 8
"""A list of this many numbers is an embedding."""


@dataclass(frozen=True)
class Chosen:
    column: Column
    cells: np.ndarray | pa.ChunkedArray
    """Numbers for a number or a flag."""


class Chooser:
    def __init__(self, table: Table, data: Data, reserved: dict[str, str]) -> None:
        """`reserved` gives the reason why each of some columns is no feature."""
        self._table, self._data, self._numbers = table, data, Numbers(table)
        self.chosen: list[Chosen] = []
        self.left_out = defaultdict[str, list[str]](list)
        self.errors: dict[str, str] = {}
        """For each feature, the column that seems to hold its error."""
        self.sentinels: list[str] = []
        self.extremes: list[str] = []
        self.unwrapped: list[str] = []
        self.in_seconds = self._numbers.in_seconds
        asked = dict.fromkeys(table.require(name, "data.columns") for name in data.columns)
        if both := [name for name in asked if reserved.get(name) in ("the id", "the label", "the hints", "the batch")]:
            raise InputError(
                f"{table.source}: data.columns names {both[0]!r}, which is {reserved[both[0]]}. Remove it."
            )
        for name in asked or table.columns:
            found = reserved.get(name) or self._take(name, bool(asked))
            if isinstance(found, str):
                self.left_out[found].append(name)
            else:
                self.chosen.append(found)
        if not asked:
            self._leave_out_errors()

    def _take(self, name: str, asked: bool) -> Chosen | str:
        cells = self._table.columns[name]
        if not asked and NOT_FEATURES.fullmatch(plain_name(name)):
            return "named like an id or a class"
        if not self._is_code(name) and (values := numbers_in(self._numbers, name, self._data)) is not None:
            return self._number(name, values, asked)
        if not (found := self._vector(name)):
            if not asked and ID_NAME.fullmatch(name):
                return "an identifier or row number"
            if not asked and "label" in _spaced(name).split():
                return "named like an id or a class"
            found = "not numbers" if self._data.numbers_only else self._date(name) or _category(name, cells, asked)
        if asked and found not in ("empty", "constant") and isinstance(found, str):
            raise InputError(f"{self._table.source}: data.columns: {name!r} cannot be used ({found}). Name another.")
        return found

    def _is_code(self, name: str) -> bool:
        """Whether its numbers name things, as postcodes do."""
        words = plain_name(name)
        return not self._data.numbers_only and bool(CODE_NAME.fullmatch(words)) and not AMOUNT_NAME.search(words)

    def _vector(self, name: str) -> Chosen | str | None:
        try:
            lists = as_lists(self._table.columns[name])
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{self._table.source}: column {name!r} holds vectors, but one is mistyped or cut short "
                f"({error!s:.100}). Save them in full, or leave the column out."
            ) from None
        if lists is None:
            return None
        lengths = pc.list_value_length(lists).drop_null().to_numpy()
        if not (lengths := lengths[lengths > 0]).size:
            return "empty"
        width = int(np.bincount(lengths).argmax())
        # A few embeddings of another length are damaged rows. Short lists that vary are no vectors.
        if np.mean(lengths != width) > (0.1 if width >= LONG_VECTOR else 0):
            return "lists of several lengths"
        return Chosen(Column(name=name, kind="vector", width=width), lists)

    def _date(self, name: str) -> Chosen | str | None:
        cells = self._table.columns[name]
        if not (patterns := date_patterns(cells)):
            return None
        if len(patterns) > 1:
            return "dates with either the day or the month first; write them as 2024-01-31"
        check_dates(self._table, name, patterns[0])
        return Chosen(Column(name=name, kind="date", pattern=patterns[0]), cells)

    def _number(self, name: str, values: np.ndarray, asked: bool) -> Chosen | str:
        cells, stated = self._table.columns[name], self._data.missing_values
        if np.isnan(values).all():
            return "empty"
        if not self._data.numbers_only and (pattern := number_pattern(_spaced(name), cells, values)):
            return Chosen(Column(name=name, kind="date", pattern=pattern), cells)
        if not asked and name not in self.in_seconds:
            if _is_identifier(name, values, cells):
                return "an identifier or row number"
            if is_text(cells) and _is_whole(values) and pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py():
                return "an identifier or row number" if self._data.numbers_only else _category(name, cells, asked)
            if plain_name(name) == "date":
                return "a date as a number"
        missing = self._sentinels(name, values) if stated is None else [n for n in stated if not isinstance(n, str)]
        values = without(values, missing)
        if not len(known := values[~np.isnan(values)]) or known.min() == known.max():
            return "constant"
        if not self._data.numbers_only and ((known == known.min()) | (known == known.max())).all():
            return Chosen(Column(name=name, kind="flag", missing=missing), values)
        return self._measure(Column(name=name, kind="number", missing=missing), values)

    def _sentinels(self, name: str, values: np.ndarray) -> list[float]:
        codes, extremes = find_sentinels(values)
        for found, listed in ((codes, self.sentinels), (extremes, self.extremes)):
            if found:
                listed.append(f"{' and '.join(f'{value:g}' for value in found)} in {name}")
        return codes

    def _measure(self, column: Column, values: np.ndarray) -> Chosen:
        name = column.name
        if name in self.in_seconds:
            period = float(DAY) if is_time_of_day(name, self._table.columns[name]) and np.nanmax(values) <= DAY else 0
        else:
            period = period_of(_spaced(name), self._table.units.get(name, ""), values)
        if not period:
            return Chosen(column, values)
        cut = best_cut(values, period)
        moved = unwrapped(values, cut, period)
        if not np.array_equal(moved, values, equal_nan=True):
            self.unwrapped.append(f"{name} from {np.nanmin(moved):.5g} to {np.nanmax(moved):.5g}")
        return Chosen(column.but(period=period, cut=cut), moved)

    def _leave_out_errors(self) -> None:
        numbers = {own.column.name: own.cells for own in self.chosen if isinstance(own.cells, np.ndarray)}
        stems = {_spaced(name): name for name in self._table.columns}
        found = {}
        for name, values in numbers.items():
            if (feature := _feature_of(name, stems)) and (np.nanmin(values) >= 0 or np.nanmax(values) <= 0):
                found[name] = feature
        self.errors = {feature: name for name, feature in found.items() if feature in numbers}
        self.chosen = [own for own in self.chosen if own.column.name not in found]
        if found:
            self.left_out["the error of another column"] += found


def numbers_in(numbers: Numbers, name: str, data: Data) -> np.ndarray | None:
    """None for a column that holds something else. A typo among numbers is an error."""
    try:
        return numbers.read(name)
    except InputError:
        if not data.columns and ID_NAME.fullmatch(name):  # ids such as 17 and 17b are no typos
            return None
        # Nor are the answers yes, no and maybe, or 1, 2 and 3+.
        answers, counts = pc.value_counts(as_words(numbers.table.columns[name]).drop_null()).flatten()
        no_typos = pc.min(counts).as_py() > 2 or not pc.any(pc.match_substring_regex(answers, r"\d")).as_py()
        if not data.numbers_only and len(counts) <= 10 and no_typos:
            return None
        raise


def is_row_name(table: Table, name: str, values: np.ndarray) -> bool:
    """Whether these numbers identify or classify the rows."""
    return bool(NOT_FEATURES.fullmatch(plain_name(name))) or _is_identifier(name, values, table.columns[name])


def _spaced(name: str) -> str:
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", " ", name))


def _feature_of(name: str, stems: dict[str, str]) -> str | None:
    """The column of which this is the error: pmra_error, raErr, e_Gmag, psfMagErr_u."""
    for pattern in ERROR_NAMES:
        if match := re.fullmatch(pattern, _spaced(name)):
            stem = " ".join("".join(match.groups()).split())
            glued = " " not in _spaced(name) and "err" not in _spaced(name).removeprefix(stem)  # "rate" beside "rat"
            if stem in stems and stems[stem] != name and not glued:
                return stems[stem]
    return None


def _is_whole(values: np.ndarray) -> bool:
    return not (values[:100] % 1 > 0).any() and not (values % 1 > 0).any()


def _is_identifier(name: str, values: np.ndarray, cells: pa.ChunkedArray) -> bool:
    if not _is_whole(values):
        return False
    if re.search(r"(?i:(^|[ _.-])id($|[ _.-]))|[a-z]I[Dd]$", name):
        return True
    known = values[~np.isnan(values)]
    if len(known) < 3 or pc.count_distinct(cells.filter(~np.isnan(values))).as_py() < len(known):
        return False
    span = known.max() - known.min()
    counts_up = (np.diff(known) > 0).all() and span < 3 * len(known)
    # Past 2**53 the cells are whole whatever they mean; only their spelling tells an id from a mass in kg.
    spelt_whole = pa.types.is_integer(cells.type) or (is_text(cells) and pc.any(pc.utf8_is_digit(cells)).as_py())
    long_codes = spelt_whole and known.min() >= 1e11
    return bool(span == len(known) - 1 or counts_up or long_codes or ID_NAME.fullmatch(name))


def _category(name: str, cells: pa.ChunkedArray, asked: bool) -> Chosen | str:
    if not (is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return "not numbers"
    spellings = pc.value_counts(as_words(cells).drop_null()).flatten()
    found = pa.table([*spellings, folded(spellings[0])], ["level", "count", "key"])
    order = [("count", "descending"), ("level", "ascending")]
    found = found.sort_by(order).group_by("key", use_threads=False).aggregate([("level", "first"), ("count", "sum")])
    found = found.rename_columns({"level_first": "level", "count_sum": "count"}).sort_by(order)
    if len(found) < 2:
        return "constant" if len(found) else "empty"
    counts = found["count"].to_numpy()
    common = min(MOST_LEVELS, int((counts >= max(3, counts.sum() / 1_000)).sum()))
    # Two levels share one column, which leaves no room for a third.
    levels = found["level"][: 3 if common == 2 else common].to_pylist()
    rare = counts[counts < 3].sum() > counts.sum() / 2
    if not levels or (not asked and (rare or TEXT_NAME.fullmatch(plain_name(name)) or _are_sentences(levels))):
        return "names or free text"
    return Chosen(Column(name=name, kind="category", levels=levels, has_rarer=len(found) > len(levels)), cells)


def _are_sentences(levels: list[str]) -> bool:
    return bool(np.median([len(level.split()) for level in levels]) > 6)
