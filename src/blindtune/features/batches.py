"""The batch of each row, and corrections that move the batches onto each other."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, counted, listing
from blindtune.features.cells import as_words
from blindtune.model import Value
from blindtune.models.harmony import INSTALL, harmony_shifts, has_harmony
from blindtune.models.neighbors import neighbors_among
from blindtune.models.preprocess import principal_axes
from blindtune.tables.table import Table

Method = Literal["none", "center", "harmony"]
METHODS: tuple[Method, ...] = get_args(Method)
"""From the mildest to the strongest."""
NO_BATCH = "(empty)"
FEWEST_ROWS = 3
"""A smaller batch is not moved, since its mean says more about its rows than about the batch."""
FEWEST_NEW_ROWS = 20
"""The same for a batch of new rows, which are often a handful of one kind."""
AXES = 50
LANDMARKS = 20_000
"""Harmony sees at most about this many rows."""


@dataclass(frozen=True)
class Batches:
    column: str
    names: list[str]
    codes: np.ndarray
    """For each input row, its batch's place among the `names`."""


def batch_codes(cells: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, and the name of each code. Empty cells are one more batch."""
    import pandas as pd

    codes, names = pd.factorize(as_words(cells).fill_null(NO_BATCH).to_numpy(), sort=True)
    return codes, names.tolist()


def batches_in(table: Table, column: str) -> Batches:
    found = table.require(column, "data.batch")
    try:
        codes, names = batch_codes(table.columns[found])
    except NotImplementedError:
        raise InputError(f"{table.source}: data.batch: {found!r} holds no names or numbers. Name another.") from None
    return Batches(found, names, codes)


def study_batches(table: Table, column: str) -> Batches:
    batches = batches_in(table, column)
    if np.mean(np.bincount(batches.codes)[batches.codes] < FEWEST_ROWS) > 0.5:
        raise InputError(
            f"{table.source}: data.batch: {batches.column!r} has {len(batches.names):,} values in {len(table):,} rows, "
            "like an id or a measure. Name a column whose value many rows share."
        )
    return batches


def new_batches(table: Table, column: str | None) -> Batches:
    """A table without the study's column, such as the file of one more sample, is one new batch."""
    if column and table.find(column):
        return batches_in(table, column)
    return Batches("", [f"the whole table, which has no column {column!r}"], np.zeros(len(table), int))


class Correction(Value):
    """Moves the measures of a row as it moved those of the nearest landmark of the row's batch.

    Centring has one landmark for each batch. Harmony's landmarks are rows of the study.
    """

    method: Method
    batches: list[str]
    center: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    """Harmony works on these principal axes of the scaled measures."""
    landmarks: np.ndarray
    """On those axes."""
    landmark_batches: np.ndarray
    shifts: np.ndarray
    """Of each landmark, in the units of the measures."""

    def apply(self, matrix: np.ndarray, names: list[str], codes: np.ndarray) -> np.ndarray:
        """`codes` give each row's place among the batches' `names`. A new batch is moved onto the study's rows."""
        moved, usable = matrix.copy(), ~np.isnan(matrix).any(axis=1)
        measures = moved[:, : len(self.center)]
        for code in np.unique(codes[usable]):
            rows = np.flatnonzero(usable & (codes == code))
            if names[code] in self.batches:
                measures[rows] += self._known_shifts(measures[rows], self.batches.index(names[code]))
            elif len(rows) >= FEWEST_NEW_ROWS:
                measures[rows] += self._new_shifts(measures[rows])
        return moved

    def remarks(self, batches: Batches) -> list[str]:
        """On the batches that the study has not seen."""
        sizes = zip(batches.names, np.bincount(batches.codes), strict=True)
        new = {f"{name} ({counted(size, 'row')})": size for name, size in sizes if name not in self.batches}
        moved = [name for name, size in new.items() if size >= FEWEST_NEW_ROWS]
        small = [name for name in new if name not in moved]
        return [
            f"New batches, moved onto the study's rows ({self.method}): {listing(moved)}. "
            "That takes each to hold much the same mix of groups as the study."
        ] * bool(moved) + [
            f"New batches of under {FEWEST_NEW_ROWS} rows, placed without a correction: {listing(small)}."
        ] * bool(small)

    def _on_axes(self, measures: np.ndarray) -> np.ndarray:
        return (measures - self.center) / self.scale @ self.axes.T

    def _known_shifts(self, measures: np.ndarray, batch: int) -> np.ndarray:
        if not len(places := np.flatnonzero(self.landmark_batches == batch)):
            return np.zeros_like(measures)
        return self.shifts[places[_nearest(self._on_axes(measures), self.landmarks[places])]]

    def _new_shifts(self, measures: np.ndarray) -> np.ndarray:
        if self.method == "center":
            return self.center - measures.mean(axis=0, dtype=np.float64)
        if not has_harmony():
            raise InputError(f"The study was corrected by Harmony, which a new batch needs too. Run: {INSTALL}")
        study, points = self.landmarks + self.shifts / self.scale @ self.axes.T, self._on_axes(measures)
        new = points[_some_of_each(np.zeros(len(points), int))]
        both = np.vstack([study, new])
        of_study, of_new = np.split(harmony_shifts(both, np.arange(len(both)) >= len(study)), [len(study)])
        # Harmony moves both sides, but the study's rows must stay where they are.
        shifts = of_new - of_study[_nearest(new + of_new, study + of_study)]
        return shifts[_nearest(points, new)] @ self.axes * self.scale


def fit_correction(
    method: Method, measures: np.ndarray, names: list[str], codes: np.ndarray, standardise: bool
) -> Correction:
    center, sizes = measures.mean(axis=0, dtype=np.float64), np.bincount(codes)
    spread = measures.std(axis=0, dtype=np.float64)
    scale = np.where(spread > 0, spread, 1) if standardise else np.ones_like(spread)
    rows = _some_of_each(codes)
    scaled = (measures[rows] - center) / scale
    axes = principal_axes(scaled, min(AXES, len(rows) - 1)).components_
    if method == "center":
        batches = np.flatnonzero(sizes >= FEWEST_ROWS)
        means = np.array([measures[codes == batch].mean(axis=0, dtype=np.float64) for batch in batches])
        landmarks, shifts = (means - center) / scale @ axes.T, center - means
    else:
        batches, landmarks = codes[rows], scaled @ axes.T
        shifts = harmony_shifts(landmarks, batches) @ axes * scale
    return Correction(
        method=method,
        batches=names,
        center=center,
        scale=scale,
        axes=axes,
        landmarks=landmarks,
        landmark_batches=batches,
        shifts=shifts.astype(np.float32),
    )


def _some_of_each(codes: np.ndarray) -> np.ndarray:
    """Random rows: the same share of each batch, but all of a small one."""
    wanted = np.maximum(LANDMARKS / len(codes), 100 / np.bincount(codes)[codes])
    return np.flatnonzero(np.random.default_rng(0).random(len(codes)) < wanted)


def _nearest(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return neighbors_among(points, landmarks, 1)[0][:, 0]
