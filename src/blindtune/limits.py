"""Sizes past which blindtune refuses its input. docs/limits.md lists them for users."""

from blindtune.errors import InputError

MIN_ROWS = 20
MIN_COLUMNS = 2
MAX_ROWS = 5_000_000
MAX_COLUMNS = 50_000
MAX_SPARSE_COLUMNS = 1_000_000
MAX_CELLS = 500_000_000
MAX_TEXT_BYTES = 2_000_000_000
MAX_CONFIG_BYTES = 1_000_000
MAX_TRIALS = 100_000
MAX_GRID = 100_000
MAX_FOLDS = 1_000
MAX_INCLUDE_DEPTH = 32


def check_shape(source: str, rows: int, columns: int) -> None:
    _check(source, (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns"), (rows * columns, MAX_CELLS, "cells"))


def check_sparse(source: str, rows: int, columns: int, values: int) -> None:
    _check(source, (rows, MAX_ROWS, "rows"), (columns, MAX_SPARSE_COLUMNS, "columns"), (values, MAX_CELLS, "values"))


def _check(source: str, *sizes: tuple[int, int, str]) -> None:
    for count, limit, what in sizes:
        if count > limit:
            raise InputError(f"{source}: {count:,} {what} is past the limit of {limit:,}. Use a part of it.")
