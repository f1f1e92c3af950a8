"""From the chosen columns of an ordinary table to one matrix."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, counted, listing
from blindtune.features.choosing import LONG_VECTOR, Chooser, Chosen
from blindtune.features.coding import Encoded, Kind
from blindtune.features.columns import Column, Columns, side_by_side
from blindtune.features.dates import as_days
from blindtune.features.missing import donors_of, evenly
from blindtune.features.spec import UNSCALED_METRICS, Data
from blindtune.features.weights import FULL, gaps, unsupported_steps
from blindtune.limits import MIN_COLUMNS, MIN_ROWS, check_shape
from blindtune.tables.table import Table, plain_name

COMPONENT = re.compile(r"(.* )?(pca?|comp|(principal )?component|dim|harmony|lsi|svd)[ .-]?\d+")
WIDE = 30
"""Among this many columns, one with two values is a rare word or a dark pixel, unless it alone is 0 or 1."""
WEIGHED_ROWS = 5_000
ROLES = {"number": "measures", "flag": "flags", "category": "categories", "date": "dates", "vector": "vectors"}


def encode_table(table: Table, data: Data, reserved: dict[str, str]) -> Encoded[Columns]:
    chooser = Chooser(table, data, reserved)
    totals = _ends_in_totals([own.cells for own in chooser.chosen if isinstance(own.cells, np.ndarray)])
    if totals:  # they would hide that a column is a flag or an angle
        table = _without_last_row(table)
        chooser = Chooser(table, data, reserved)
    chosen = _usable(table, data, chooser)
    notes = [f"Left out ({reason}): {listing(names)}." for reason, names in chooser.left_out.items()]
    if sum(own.column.width for own in chosen) < MIN_COLUMNS:
        raise InputError(" ".join([_too_few(table, len(chosen)), *notes]))
    width = sum(len(own.column.names) for own in chosen)
    check_shape(table.source, len(table), width)

    kind, main, rest = _arranged(chosen, table.reduced)
    as_given = kind != "measures" or data.scaling == "none" or data.metric in UNSCALED_METRICS
    stepped = [] if as_given or data.numbers_only else _stepped(main, rest, [*map(table.find, data.errors)])
    main, rest = (
        [one for one in main if one.column.name not in stepped],
        rest + [one for one in main if one.column.name in stepped],
    )
    columns = [*(_within_float32(own, as_given) for own in main), *map(_from_0_to_1, rest)]
    n_measures = sum(len(own.column.names) for own in main)
    coding = Columns(columns=columns, n_scaled=n_measures * (kind == "measures"))

    def encode(coding: Columns) -> np.ndarray:
        parts = (column.encode(own.cells) for own, column in zip(main + rest, coding.columns, strict=True))
        matrix = side_by_side(parts, len(table), width)
        matrix[len(table) - totals :] = np.nan
        return matrix

    coding = _weighted(coding, encode(coding), len(main), n_measures) if rest else coding
    matrix = encode(coding)
    holes = np.isnan(matrix[:, np.unique(coding.blocks, return_index=True)[1]])
    coding = _with_fill(coding, matrix, data.missing, np.asarray(~holes.all(axis=1)))
    matrix = coding.filled(matrix)
    coding = coding.model_copy(update={"is_complete": not holes.any()})

    roles = defaultdict[str, list[str]](list)
    for number, column in enumerate(columns):
        roles["components" if kind == "components" and number < len(main) else ROLES[column.kind]].append(column.name)
    taken = [f"Taken as {role}: {listing(names)}." for role, names in roles.items() if role != "measures"]
    taken += [f"Weighted down, as they have few values and go with little else: {listing(stepped)}."] * bool(stepped)
    notes = [*taken, *notes, *_column_notes(chooser, columns[: len(main)])]
    notes += _missing_notes(
        table, data, coding.expected, holes[: len(holes) - totals], np.isnan(matrix[: len(holes) - totals, 0])
    )
    notes += ["Left out the last row, which holds the totals of the others."] * totals
    return Encoded(
        coding,
        matrix,
        kind,
        coding.names,
        n_measures,
        roles | {f"left out ({reason})": names for reason, names in chooser.left_out.items()},
        f"{counted(len(columns), 'column')}: {listing(coding.expected)}",
        notes,
    )


def _too_few(table: Table, count: int) -> str:
    hint = " Name a column of texts with --text, or set data.delimiter." * (len(table.columns) == 1)
    return f"{table.source}: {counted(count, 'usable column')}; at least {MIN_COLUMNS} are needed.{hint}"


def _usable(table: Table, data: Data, chooser: Chooser) -> list[Chosen]:
    """Less the columns that stand beside a column of vectors, or that would be mostly made up."""
    vectors = [own for own in chooser.chosen if own.column.kind == "vector" and own.column.width >= LONG_VECTOR]
    if len(vectors) > 1 and not data.columns:
        names = listing(own.column.name for own in vectors)
        raise InputError(f"{table.source}: several columns hold vectors ({names}). Name one in data.columns.")
    if len(chooser.chosen) == 1:
        return chooser.chosen
    filled = [(~np.isnan(own.column.encode(own.cells)[:, 0])).sum() for own in chooser.chosen]
    usable = []
    for own, count in zip(chooser.chosen, filled, strict=True):
        if vectors and own is not vectors[0] and not data.columns:
            chooser.left_out["beside the vectors"].append(own.column.name)
        elif data.missing == "nearest" and 2 * count < max(filled) and not data.columns:
            chooser.left_out["mostly empty"].append(own.column.name)
        else:
            usable.append(own)
    return usable


def _ends_in_totals(columns: list[np.ndarray]) -> bool:
    """A spreadsheet's row of sums would pass for a giant outlier, and squeeze all other rows when they are scaled."""
    filled = [values for values in columns if abs(values[-1]) > 0]
    sums = sum(
        np.count_nonzero(np.abs(own[:-1]) > 0) > 2 and np.isclose(np.nansum(own[:-1]), own[-1], 1e-4, 0)
        for own in filled
    )
    return bool(sums >= max(2, len(filled) / 2))


def _without_last_row(table: Table) -> Table:
    """It keeps its place, with empty cells."""
    rows = pa.array(np.arange(len(table)), mask=np.arange(len(table)) == len(table) - 1)
    return replace(table, columns={name: cells.take(rows) for name, cells in table.columns.items()})


def _arranged(chosen: list[Chosen], reduced: bool) -> tuple[Kind, list[Chosen], list[Chosen]]:
    """The columns that keep their units, and those that are weighted to stand beside them."""
    numeric = [own for own in chosen if isinstance(own.cells, np.ndarray)]
    numbers = [own for own in numeric if own.column.kind == "number"]
    named = [
        own
        for own in numbers
        if (re.compile(r"column \d+") if reduced else COMPONENT).fullmatch(plain_name(own.column.name))
    ]
    kind: Kind = "measures"
    if vectors := [own for own in chosen if own.column.kind == "vector" and own.column.width >= LONG_VECTOR]:
        kind, main = "directions", vectors
    elif len(named) > 1 and (reduced or _falls(named)):
        kind, main = "components", named
    elif len(numbers) > 2 and _falls(numbers) and _are_uncorrelated(numbers):
        kind, main = "components", numbers
    elif numbers and len(numeric) >= WIDE:
        kind = "directions" if _have_unit_length(numeric) else kind
        counted = np.mean([(own.cells % 1 == 0).mean() for own in numbers]) > 0.5
        main = [
            replace(own, column=own.column.but(kind="number"))
            for own in numeric
            if counted or own.column.kind == "number" or (np.nanmin(own.cells), np.nanmax(own.cells)) != (0, 1)
        ]
    else:
        main = [own for own in chosen if own.column.kind in ("number", "vector")]
    names = {own.column.name for own in main}
    return kind, main, [own for own in chosen if own.column.name not in names]


def _stepped(main: list[Chosen], rest: list[Chosen], with_errors: list[str | None]) -> list[str]:
    """The numbers that are weighted like categories. Among many measures, one more cuts nothing."""
    numbers = [chosen for chosen in main if chosen.column.kind == "number"]
    if not 2 < len(numbers) < WIDE:
        return []
    discrete = [chosen for chosen in rest if chosen.column.kind in ("flag", "category")]
    blocks = [np.column_stack([_within_float32(chosen, False).encode(chosen.cells) for chosen in numbers])]
    blocks += [_from_0_to_1(chosen).encode(chosen.cells) for chosen in discrete]
    ends = np.cumsum([block.shape[1] for block in blocks])
    values, *parts = np.split(evenly(np.hstack(blocks), WEIGHED_ROWS), ends[:-1], axis=1)
    names = [numbers[place].column.name for place in unsupported_steps(values, parts)]
    return [name for name in names if name not in with_errors]


def _falls(numbers: list[Chosen]) -> bool:
    """Whether the spread mostly falls from column to column; in a part of the rows it need not do so strictly."""
    ranks = np.argsort(np.argsort([np.nanstd(own.cells) for own in numbers]))
    return bool(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] < -0.45)


def _are_uncorrelated(numbers: list[Chosen]) -> bool:
    """Far less correlated than chance would leave them."""
    leading = np.array([own.cells for own in numbers[:10]])
    leading = leading[:, ~np.isnan(leading).any(axis=0)]
    if leading.shape[1] < MIN_ROWS or not leading.std(axis=1).all():
        return False
    correlations = np.corrcoef(leading) - np.eye(len(leading))
    return bool(np.abs(correlations).max() < 0.02 / np.sqrt(leading.shape[1]))


def _have_unit_length(numbers: list[Chosen]) -> bool:
    lengths = np.linalg.norm([own.cells[:1_000] for own in numbers], axis=0)
    return bool(np.mean(np.abs(lengths - 1) < 0.01) > 0.9)


def _within_float32(chosen: Chosen, as_given: bool) -> Column:
    """A column keeps its values unless float32 would blur them, or their squares would leave its range."""
    if not isinstance(values := chosen.cells, np.ndarray):
        return chosen.column
    low, middle, high = np.nanquantile(values[:: 1 + len(values) // 100_000], [0.05, 0.5, 0.95], method="nearest")
    offset = float(middle) if abs(middle) > 1e3 * ((high - low) or np.nanmax(values) - np.nanmin(values)) else 0
    size = np.nanmax(np.abs(values - offset))
    fits = size < 1e15 and (as_given or size > 1e-12)
    return chosen.column.but(offset=offset, unit=1 if fits else float(10 ** np.floor(np.log10(size))))


def _from_0_to_1(chosen: Chosen) -> Column:
    """A flag runs from 0 to 1. A date, or a number that is not among the measures, is standardised."""
    column = chosen.column
    if column.kind in ("category", "vector"):
        return column
    values = as_days(chosen.cells, column.pattern) if column.kind == "date" else chosen.cells
    if column.kind == "flag":
        return column.but(offset=float(np.nanmin(values)), unit=float(np.nanmax(values) - np.nanmin(values)))
    return column.but(offset=float(np.nanmean(values)), unit=float(np.nanstd(values)) or 1)


def _weighted(coding: Columns, matrix: np.ndarray, n_main: int, n_measures: int) -> Columns:
    """Weights the columns after the first `n_main`."""
    sample = evenly(matrix, WEIGHED_ROWS)
    blocks, columns = np.array(coding.blocks), list(coding.columns)
    kinds = ("flag", "category", "number") if coding.n_scaled else ("flag", "category")
    discrete = [n for n, column in enumerate(columns) if n >= n_main and column.kind in kinds]
    found = gaps(sample[:, ~np.isin(blocks, discrete)], [sample[:, blocks == n] for n in discrete])
    weights = {n: gap / np.sqrt(min(len(columns[n].names), 2)) for n, gap in zip(discrete, found, strict=True)}
    weights = {n: weight / (FULL if columns[n].kind == "number" else 1) for n, weight in weights.items()}
    # Components and vectors are not standardised, so the others take on their typical spread.
    typical = 1 if coding.n_scaled == n_measures else np.sqrt(np.nanvar(sample[:, :n_measures], axis=0).mean())
    for number in range(n_main, len(columns)):
        weight = float(weights.get(number, 1) * typical)
        columns[number] = columns[number].but(unit=columns[number].unit / weight)
    return coding.model_copy(update={"columns": columns})


def _with_fill(coding: Columns, matrix: np.ndarray, missing: str, not_empty: np.ndarray) -> Columns:
    if missing == "nearest":
        return coding.model_copy(update={"donors": donors_of(matrix)})
    if missing != "median":
        return coding
    medians, blocks = np.nanmedian(matrix, axis=0), np.array(coding.blocks)
    np.copyto(matrix, medians, where=np.isnan(matrix) & not_empty[:, None])
    columns = [column.but(fill=medians[blocks == n].tolist()) for n, column in enumerate(coding.columns)]
    return coding.model_copy(update={"columns": columns})


def _column_notes(chooser: Chooser, main: list[Column]) -> list[str]:
    notes = []
    if chooser.errors:
        pairs = ", ".join(f'"{feature}" = "{name}"' for feature, name in list(chooser.errors.items())[:10])
        notes.append(f"To use the errors, set data.errors = {{{pairs}}}.")
    if chooser.sentinels:
        notes.append(
            f"Taken as missing, being codes far outside the other values: {listing(chooser.sentinels)}. "
            "data.missing_values names the markers outright; [] keeps every value."
        )
    if chooser.extremes:
        notes.append(
            f"Kept as data, though they repeat far outside the other values: {listing(chooser.extremes)}. "
            "If they stand for no value, list them in data.missing_values."
        )
    if timed := [column.name for column in main if column.name in chooser.in_seconds]:
        notes.append(f"Read as seconds: {listing(timed)}.")
    if chooser.unwrapped:
        notes.append(f"Angles and times of day wrap round, so they were read as: {listing(chooser.unwrapped)}.")
    if moved := [f"({own.name} - {own.offset:.15g}) / {own.unit:g}" for own in main if own.offset or own.unit != 1]:
        notes.append(f"Rescaled to keep their precision: {listing(moved)}.")
    return notes


def _missing_notes(table: Table, data: Data, names: list[str], holes: np.ndarray, lost: np.ndarray) -> list[str]:
    """Stops where the user allows no empty cell, or where most rows would be lost."""
    empty = np.asarray(holes.all(axis=1))
    notes = [f"Left out {counted(empty.sum(), 'row')} with no value at all."] if empty.any() else []
    holes, lost = holes & ~empty[:, None], lost & ~empty
    if not holes.any():
        return notes
    if data.missing == "error":
        row, column = np.argwhere(holes)[0]
        raise InputError(f'{table.place(row, names[column])}: no value. Fill it in, or set data.missing = "nearest".')
    counts = holes.sum(axis=0)
    where = listing(f"{names[n]} ({counts[n]:,})" for n in np.argsort(-counts, kind="stable") if counts[n])
    if 2 * lost.sum() > (rows := (~empty).sum()):
        raise InputError(
            f"{table.source}: only {rows - lost.sum():,} of {rows:,} rows have enough values. Values are missing in "
            f'{where}. List the worst in data.exclude, or set data.missing = "median".'
        )
    source = "the median" if data.missing == "median" else "the most similar row"
    filled = holes.any(axis=1).sum() - lost.sum()
    done = [f"Filled {counted(filled, 'row')} from {source}."] * bool(filled) + [
        f"Left out {counted(lost.sum(), 'row')}."
    ] * bool(lost.any())
    return [*notes, " ".join([f"Values are missing in: {where}.", *done])]
