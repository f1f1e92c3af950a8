"""What each column of a table is taken as."""

import re
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError
from blindtune.features.cells import as_days, as_words, folded, without
from blindtune.features.columns import Column
from blindtune.features.missing import find_sentinels
from blindtune.features.spec import Data
from blindtune.tables.header import NOT_FEATURES
from blindtune.tables.numbers import Numbers, is_text
from blindtune.tables.table import Table, plain_name

ID_NAME = re.compile(r"(?i:.*[ _.-](id|index|idx|no))|(?i:id[ _.-].*)|.*[a-z]I[Dd]")
CODE_NAME = re.compile(r"(.* )?(zip ?(code)?|post(al)? ?code|plz|code|fips|naics)")
TEXT_NAME = re.compile(r"((first|last|full|given|family|customer|user) ?)?name|surname|e-?mail|comments?|notes?")
ERROR_WORD = r"(?:errors?|err|e|sigma|sig|unc|uncert|uncertainty|stderr|se)"
ERROR_NAMES = (
    rf"(.+?) ?{ERROR_WORD}(?: ?(?:[12]|lo|hi|low|high|lower|upper|plus|minus))?",
    rf"{ERROR_WORD} (.+)",
    r"(.+) ?err(.+)",
)
MOST_LEVELS = 50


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
        asked = dict.fromkeys(table.require(name, "data.columns") for name in data.columns)
        if both := [name for name in asked if reserved.get(name) in ("the id", "the label")]:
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
        if _is_vector(cells.type):
            lengths = pc.list_value_length(cells).drop_null()
            width = pc.mode(lengths.filter(pc.greater(lengths, 0))).field("mode").to_pylist()
            return Chosen(Column(name=name, kind="vector", width=width[0]), cells) if width else "empty"
        coded = not self._data.numbers_only and CODE_NAME.fullmatch(plain_name(name))
        if not coded and (values := self._read(name, asked)) is not None:
            return self._number(name, values, asked)
        if not asked and ID_NAME.fullmatch(name):
            return "an identifier or row number"
        if not asked and "label" in _spaced(name).split():
            return "named like an id or a class"
        found = "not numbers" if self._data.numbers_only else _date(name, cells) or _category(name, cells, asked)
        if asked and found not in ("empty", "constant") and isinstance(found, str):
            raise InputError(f"{self._table.source}: data.columns: {name!r} cannot be used ({found}). Name another.")
        return found

    def _read(self, name: str, asked: bool) -> np.ndarray | None:
        try:
            return self._numbers.read(name)
        except InputError:
            if not asked and ID_NAME.fullmatch(name):  # ids such as 17 and 17b are no typos
                return None
            # Nor are the answers yes, no and maybe, or 1, 2 and 3+.
            answers, counts = pc.value_counts(as_words(self._table.columns[name]).drop_null()).flatten()
            no_typos = pc.min(counts).as_py() > 2 or not pc.any(pc.match_substring_regex(answers, r"\d")).as_py()
            if not self._data.numbers_only and len(counts) <= 10 and no_typos:
                return None
            raise

    def _number(self, name: str, values: np.ndarray, asked: bool) -> Chosen | str:
        cells, stated = self._table.columns[name], self._data.missing_values
        if np.isnan(values).all():
            return "empty"
        if not asked and _is_identifier(name, values, cells):
            return "an identifier or row number"
        if (
            not asked
            and is_text(cells)
            and _is_whole(values)
            and pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py()
        ):
            return "an identifier or row number" if self._data.numbers_only else _category(name, cells, asked)
        if not asked and plain_name(name) == "date":
            return "a date as a number"
        missing = find_sentinels(values) if stated is None else [own for own in stated if not isinstance(own, str)]
        if missing and stated is None:
            self.sentinels.append(f"{' and '.join(f'{own:g}' for own in missing)} in {name}")
        values = without(values, missing)
        if not len(known := values[~np.isnan(values)]) or known.min() == known.max():
            return "constant"
        is_flag = not self._data.numbers_only and ((known == known.min()) | (known == known.max())).all()
        return Chosen(Column(name=name, kind="flag" if is_flag else "number", missing=missing), values)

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


def _is_vector(kind: pa.DataType) -> bool:
    listed = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return listed and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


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


def _date(name: str, cells: pa.ChunkedArray) -> Chosen | str | None:
    from pandas.tseries.api import guess_datetime_format

    if not (is_text(cells) or pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)):
        return None
    filled = as_words(cells).drop_null()
    if not len(filled) or not re.search(r"\d+\D+\d", first := filled[0].as_py()):
        return None
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(first, dayfirst) for dayfirst in (False, True)} - {None}
    patterns = ["ISO8601"] if re.match(r"\d{4}[-/]\d\d", first) else sorted(guesses)
    sample = pa.chunked_array([filled.unique()[:5_000]])
    fitting = [own for own in patterns if np.isnan(as_days(sample, own)).mean() < 0.02]
    if len(fitting) > 1:
        return "dates with either the day or the month first; write them as 2024-01-31"
    return Chosen(Column(name=name, kind="date", pattern=fitting[0]), cells) if fitting and len(sample) > 1 else None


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
