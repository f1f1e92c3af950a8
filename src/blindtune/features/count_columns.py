"""Counts that come as an ordinary table, with a column for each gene."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from blindtune.errors import InputError, listing
from blindtune.features.choosing import is_row_name, numbers_in
from blindtune.features.spec import Data
from blindtune.tables.matrices import WIDE
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Counts, Table, plain_name

SUMMARY = re.compile(r"n ?(count|feature|gene|umi)s?( .*)?|total( .*)?|library size|depth|batch|sample|donor")
"""Numbers that are often saved beside the genes."""
BARCODE = re.compile(r"[ACGT]{12,}")
MOST_OTHERS = 0.05
"""The share of a table's numeric columns that may hold something else than counts."""


def with_counts(table: Table, data: Data, reserved: Iterable[str]) -> Table:
    """The table with its columns of counts as a matrix, if it is a table of counts; otherwise as it is."""
    is_stated = bool(data.takes_counts)
    if not is_stated and (data.takes_counts is False or data.scaling or data.errors or len(table.columns) < WIDE):
        return table
    names = count_columns(table, data, set(reserved), whole=not is_stated)
    if len(names) < (1 if is_stated else WIDE):
        return table
    counts = counts_of(table, names)
    matrix = counts.matrix
    if has_totals := np.array_equal(2 * matrix[[-1]].toarray()[0], matrix.sum(axis=0)):
        matrix.data[matrix.indptr[-2] :] = 0
    if not (is_stated or _look_like_counts(counts)):
        return table
    if sum(bool(BARCODE.search(name)) for name in names) > len(names) / 2:
        raise InputError(f"{table.source}: its columns are cell barcodes. Transpose it, so that each cell is a row.")
    others = sorted(table.columns.keys() - {*names, table.index}, key=list(table.columns).index)
    remarks = [f"Took {len(names):,} columns as counts. data.counts = false takes them as measures."]
    remarks += [f"Left out (beside the counts): {listing(others)}."] if others else []
    remarks += ["The last row holds the totals of the others, and is no cell."] if has_totals else []
    return replace(table, counts=counts, remarks=(*table.remarks, *remarks))


def counts_of(table: Table, names: list[str]) -> Counts:
    """Of these columns. It is dense for no more than a few of them at a time."""
    from scipy import sparse

    numbers, step = Numbers(table), 1 + 2_000_000 // max(len(table), 1)
    blocks = (list(map(numbers.require, names[start : start + step])) for start in range(0, len(names), step))
    return Counts(sparse.hstack([sparse.csc_array(np.array(block, np.float32).T) for block in blocks], "csr"), names)


def count_columns(table: Table, data: Data, reserved: set[str], whole: bool) -> list[str]:
    """The columns that may be genes. With `whole`, none if more than a few hold fractions or negative numbers."""
    numbers, names, others = Numbers(table), [], 0
    for name in dict.fromkeys(table.require(name, "data.columns") for name in data.columns) or table.columns:
        if name in reserved or (not data.columns and SUMMARY.fullmatch(plain_name(name))):
            continue
        values = numbers_in(numbers, name, data)
        if values is None or np.isnan(values).all() or (not data.columns and is_row_name(table, name, values)):
            continue
        if not (whole and ((values < 0) | (values % 1 > 0)).any()):
            names.append(name)
        elif (others := others + 1) > MOST_OTHERS * len(table.columns):
            return []
    return names


def _look_like_counts(counts: Counts) -> bool:
    """Pixels, ratings and genotypes are whole numbers too, but they end at a ceiling, or do not scatter like counts."""
    rows = counts.matrix[:: 1 + counts.matrix.shape[0] // 1_000].toarray()
    if np.isnan(totals := rows.sum(axis=1)).mean() > 0.1 or not (totals > 0).any():
        return False
    rows = rows[totals > 0]
    rows = rows[:, rows.any(axis=0)]
    # With a few counts a row, as in short texts, there is no depth to correct.
    if rows.shape[1] < 2 or (depths := rows.sum(axis=1)).mean() < 30:
        return False
    mean, variance, largest = rows.mean(axis=0), rows.var(axis=0), rows.max(axis=0)
    has_ceiling = np.mean(largest >= np.quantile(largest, 0.99)) > 0.2
    # The variance of a count is at least about its mean, and grows with it.
    ranks = np.argsort(np.argsort([mean, variance]))
    grows = np.mean(variance >= 0.7 * mean) > 0.9 and np.corrcoef(ranks[0], ranks[1])[0, 1] > 0.3
    # Unless some are 0, only noise like Poisson's about depth times mean tells counts from rounded measures.
    expected = np.outer(depths / depths.mean(), mean)
    dispersion = np.median(((rows - expected) ** 2 / expected).mean(axis=0))
    return bool(grows and not has_ceiling and (np.mean(rows == 0) > 0.001 or 0.8 < dispersion < 10))
