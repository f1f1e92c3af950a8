"""From a table to the matrix that is searched: which columns, which rows, and on what scale."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.errors import InputError, listing
from blindtune.limits import MIN_COLUMNS, MIN_ROWS
from blindtune.tables.header import NOT_FEATURES
from blindtune.tables.numbers import Numbers, is_text
from blindtune.tables.table import Table, plain_name

ID_NAME = re.compile(r"(?i:.*[ _.-](id|index|idx|no))|(?i:id[ _.-].*)|.*[a-z]I[Dd]")
LARGEST_VALUE = 1e18


@dataclass(frozen=True)
class Choice:
    """The user's say in the columns and rows."""

    id: str | None = None
    label: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    scaling: str = "standard"
    missing: str = "drop"


@dataclass(frozen=True)
class Scaling:
    names: list[str]
    centre: np.ndarray
    spread: np.ndarray
    fill: np.ndarray
    """What stands in for a missing value in each column; NaN leaves the row out."""

    def apply(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        matrix = np.empty((len(columns[0]), len(columns)), np.float32)
        for index, values in enumerate(columns):
            filled = np.where(np.isnan(values), self.fill[index], values).astype(np.float64)
            with np.errstate(over="ignore"):
                matrix[:, index] = (filled - self.centre[index]) / self.spread[index] + 0.0  # no -0.0
        return matrix


@dataclass(frozen=True)
class Features:
    matrix: np.ndarray
    """The distinct complete rows, scaled, in the order of their first appearance."""
    origin: np.ndarray
    """For each input row, its row in `matrix`; -1 if it was left out."""
    scaling: Scaling
    id_name: str
    ids: pa.ChunkedArray
    classes: list[str] | None
    """The label column, for each input row."""
    notes: list[str]


def extract_features(table: Table, choice: Choice) -> Features:
    id_name = table.require(choice.id, "data.id") if choice.id else table.find("obs_names")
    label = table.require(choice.label, "data.label") if choice.label else None
    columns, left_out = _choose_columns(table, choice, {id_name: "the id", label: "the label"})
    complete = _complete_rows(table, columns, choice.missing)
    row_notes = _missing_notes(columns, complete, choice.missing)
    if _ends_in_totals(columns):
        complete[-1] = False
        row_notes.append("Left out the last row, which holds the totals of the others.")
    for name in list(columns):
        if complete.sum() > 1 and np.nanmin(columns[name][complete]) == np.nanmax(columns[name][complete]):
            left_out["constant"].append(name)
            del columns[name]
    notes = [f"Left out ({reason}): {listing(names)}." for reason, names in left_out.items()]
    _check_size(table, columns, notes)

    scaling = _fit_scaling(columns, complete, choice)
    matrix = scaling.apply(list(columns.values()))
    matrix = matrix if complete.all() else matrix[complete]
    if (largest := np.abs(matrix).max(axis=0, initial=0)).max() > LARGEST_VALUE:
        name = scaling.names[largest.argmax()]
        raise InputError(f"{table.source}: column {name!r} holds values too large to compare. Rescale it.")
    first, inverse = distinct_rows(matrix)
    if len(first) < MIN_ROWS:
        raise InputError(f"{table.source}: {len(first)} distinct usable rows; at least {MIN_ROWS} are needed.")
    origin = np.full(len(table), -1, np.int32)
    origin[complete] = inverse

    used = f"Using {len(matrix):,} of {len(table):,} rows and {len(columns):,} columns: {listing(columns)}."
    notes = [*table.remarks, used, *notes, *row_notes]
    if repeats := len(matrix) - len(first):
        notes.append(
            f"Rows that repeat another exactly: {repeats:,}. Each is fitted once, and shares its twin's result."
        )
    id_name, ids = identifiers(table, id_name)
    classes = table.texts(label) if label else None
    return Features(matrix[first] if repeats else matrix, origin, scaling, id_name, ids, classes, notes)


def identifiers(table: Table, name: str | None) -> tuple[str, pa.ChunkedArray]:
    return (name, table.columns[name]) if name else ("row", pa.chunked_array([np.arange(len(table))]))


def distinct_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each distinct row's first appearance, in order, and each row's place among those."""
    whole_rows = np.ascontiguousarray(matrix).view(np.dtype((np.void, matrix.itemsize * matrix.shape[1])))
    _, first, inverse = np.unique(whole_rows.ravel(), return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]


def narrowed(values: np.ndarray) -> np.ndarray:
    """Float32 where that loses nothing that matters, so that a CSV and its Parquet twin agree to the bit."""
    known = np.abs(values[~np.isnan(values)])
    if known.size and not 1e-30 < known.max() < min(1e30, 1e4 * (np.nanmax(values) - np.nanmin(values))):
        return values
    return values.astype(np.float32)


def _choose_columns(
    table: Table, choice: Choice, roles: dict[str | None, str]
) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
    asked = dict.fromkeys(table.require(name, "data.columns") for name in choice.columns)
    if both := [name for name in asked if name in roles]:
        raise InputError(f"{table.source}: data.columns names {both[0]!r}, which is {roles[both[0]]}. Remove it.")
    roles = {table.require(name, "data.exclude"): "excluded" for name in choice.exclude} | roles
    numbers, columns, left_out = Numbers(table), {}, defaultdict[str, list[str]](list)
    for name in asked or table.columns:
        if name in roles:
            left_out[roles[name]].append(name)
        elif not asked and NOT_FEATURES.fullmatch(plain_name(name)):
            left_out["named like an id, a date or a class"].append(name)
        elif (values := numbers.require(name) if asked else _read_unless_id(numbers, name)) is None:
            left_out["not numbers"].append(name)
        elif np.isnan(values).all():
            left_out["empty"].append(name)
        elif np.nanmin(values) == np.nanmax(values):
            left_out["constant"].append(name)
        elif not asked and _is_identifier(name, values, table.columns[name]):
            left_out["an identifier or row number"].append(name)
        else:
            columns[name] = narrowed(values)
    return columns, left_out


def _read_unless_id(numbers: Numbers, name: str) -> np.ndarray | None:
    try:
        return numbers.read(name)
    except InputError:
        if ID_NAME.fullmatch(name):  # ids such as 17 and 17b are no typos
            return None
        raise


def _is_identifier(name: str, values: np.ndarray, cells: pa.ChunkedArray) -> bool:
    known = values[~np.isnan(values)]
    if (known[:100] % 1).any() or (known % 1).any():
        return False
    if re.search(r"(?i:(^|[ _.-])id($|[ _.-]))|[a-z]I[Dd]$", name):
        return True
    if is_text(cells) and pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py():
        return True
    if pc.count_distinct(cells).as_py() < len(known):
        return False
    span = known.max() - known.min()
    counts_up = (np.diff(known) > 0).all() and span < 3 * len(known)
    # Past 2**53 the cells are whole whatever they mean; only their spelling tells an id from a mass in kg.
    spelt_whole = pa.types.is_integer(cells.type) or (is_text(cells) and pc.any(pc.utf8_is_digit(cells)).as_py())
    long_codes = spelt_whole and known.min() >= 1e11
    return bool(span == len(known) - 1 or counts_up or long_codes or ID_NAME.fullmatch(name))


def _complete_rows(table: Table, columns: dict[str, np.ndarray], missing: str) -> np.ndarray:
    complete = np.ones(len(table), bool)
    if missing == "median":
        return complete
    for name, values in columns.items():
        holes = np.isnan(values)
        if missing == "error" and holes.any():
            place = table.place(int(holes.argmax()), name)
            raise InputError(f'{place}: no value. Fill it in, or set data.missing to "drop" or "median".')
        complete &= ~holes
    if 2 * complete.sum() < len(table):
        raise InputError(
            f"{table.source}: only {complete.sum():,} of {len(table):,} rows are complete. Values are missing in "
            f'{_holes(columns)}. List the worst in data.exclude, or set data.missing = "median".'
        )
    return complete


def _ends_in_totals(columns: dict[str, np.ndarray]) -> bool:
    """A spreadsheet's row of sums would pass for a giant outlier, and squeeze all other rows when they are scaled."""
    filled = [values for values in columns.values() if abs(values[-1]) > 0]
    sums = sum(
        np.count_nonzero(np.abs(own[:-1]) > 0) > 2
        and np.isclose(np.nansum(own[:-1], dtype=np.float64), own[-1], 1e-4, 0)
        for own in filled
    )
    return bool(sums >= max(2, len(filled) / 2))


def _holes(columns: dict[str, np.ndarray]) -> str:
    counts = {name: int(np.isnan(values).sum()) for name, values in columns.items()}
    return listing(f"{name} ({counts[name]:,})" for name in sorted(counts, key=lambda n: -counts[n]) if counts[name])


def _missing_notes(columns: dict[str, np.ndarray], complete: np.ndarray, missing: str) -> list[str]:
    if not complete.all():
        return [f"Left out {(~complete).sum():,} rows with missing values in: {_holes(columns)}."]
    holes = _holes(columns) if missing == "median" else ""
    return [f"Filled missing values with the median in: {holes}."] if holes else []


def _check_size(table: Table, columns: dict[str, np.ndarray], notes: list[str]) -> None:
    if len(table) < MIN_ROWS:
        raise InputError(f"{table.source}: {len(table)} rows; at least {MIN_ROWS} distinct rows are needed.")
    if len(columns) < MIN_COLUMNS:
        hint = f" Is {table.form.section}.delimiter needed?" if len(table.columns) == 1 else ""
        problem = f"{len(columns)} usable column{'s' * (not columns)}; at least {MIN_COLUMNS} are needed."
        raise InputError(" ".join([f"{table.source}: {problem}{hint}", *notes]))


def _fit_scaling(columns: dict[str, np.ndarray], complete: np.ndarray, choice: Choice) -> Scaling:
    centre, spread, fill = np.zeros(len(columns)), np.ones(len(columns)), np.full(len(columns), np.nan)
    for index, column in enumerate(columns.values()):
        values = column[complete].astype(np.float64)
        if choice.missing == "median":
            fill[index] = np.nanmedian(values)
            values[np.isnan(values)] = fill[index]
        size = np.abs(values).max()  # squares of very large or small values would leave the range
        deviation = (values / size).std() * size
        if choice.scaling == "standard":
            centre[index], spread[index] = values.mean(), deviation
        elif choice.scaling == "robust":
            low, centre[index], high = np.percentile(values, [25, 50, 75])
            spread[index] = high - low or deviation
    return Scaling(list(columns), centre, spread, fill)
