"""The rows as the test of separation counts them, guarded against valleys that come from their recording."""

from dataclasses import dataclass

import numpy as np

from blindtune.models.preprocess import FEW_VALUES, fit_preparation, principal_axes, usual_size

AXES = 40
"""The leading axes in which groups are tested. It bounds the cost, as do the next three."""
MOST_OBSERVATIONS = 20_000
MOST_FITTED = 6_000
MOST_STEPPED = 500
PILE = 0.03
"""The share of rows at a column's lowest or highest value from which they are a pile, such as zeros."""


@dataclass(frozen=True)
class Observations:
    points: np.ndarray
    rows: np.ndarray
    """The distinct row behind each point."""
    steps: np.ndarray
    """For each column with steps, such as a flag, a rating or a count: how far one step moves a point."""
    preparation: str
    """The one that was asked for, less any step that could make false peaks."""


def observe(
    matrix: np.ndarray,
    counts: np.ndarray,
    preparation: str,
    n_measures: int,
    metric: str,
    rng: np.random.Generator,
    uncorrected: np.ndarray | None = None,
) -> Observations:
    """`counts` say how often each row occurs.

    Equal rows count as often as they occur, if chance can make them equal: among ratings, flags and piles of zeros.
    Rows that agree in a finely measured value are copies of one observation.

    A pile at a column's end is what clipping leaves of a tail, so it is spread outward again. If it lay apart from the
    other values, it still does. Where most columns but flags have piles, the table holds counts, and leaving zero is
    one step.

    A batch correction blurs steps and piles without removing them, so they are sought in the `uncorrected` rows.
    """
    recorded = np.asfortranarray(matrix if uncorrected is None else uncorrected)
    matrix, counts = matrix.astype(np.float64), counts // counts.min()
    name = without_false_peaks(preparation, matrix) + "+cosine" * (metric in ("cosine", "correlation"))
    prepare = fit_preparation(name, matrix[:: 1 + len(matrix) // MOST_FITTED], n_measures)
    columns = [_Column(values.astype(np.float64), counts) for values in recorded.T]
    by_chance = np.all([column.is_coarse for column in columns], axis=0)
    rows = np.repeat(np.arange(len(matrix)), np.where(by_chance, counts, 1))
    rows = np.sort(rng.permutation(rows)[:MOST_OBSERVATIONS])
    graded = [column for column in columns if not column.is_flag]
    are_counts = sum(column.pile.any() or column.is_mostly_lowest for column in graded) > max(4, len(graded) / 2)
    observed = matrix[rows]
    for values, column in zip(observed.T, columns, strict=True):
        if not are_counts and (piled := column.pile[rows]).any():
            values[piled] += column.outward * rng.random(piled.sum())

    base, step = np.array([column.step(are_counts) for column in columns]).T
    stepped = np.flatnonzero(step)
    stepped = stepped[np.argsort(matrix[:, stepped].std(axis=0) / np.abs(step[stepped]), kind="stable")[:MOST_STEPPED]]
    # Where rows are scaled to unit length, a step moves a short row most.
    short = matrix[np.argsort(np.abs(matrix).sum(axis=1), kind="stable")[len(matrix) // 20]]
    moved = np.tile(short, (2, len(stepped), 1))
    moved[:, np.arange(len(stepped)), stepped] = base[stepped], (base + step)[stepped]
    points = prepare.transform(np.vstack([observed, *moved]))
    if points.shape[1] > AXES:
        points = principal_axes(points[: len(rows) : 1 + len(rows) // MOST_FITTED], AXES).transform(points)
    points, before, after = np.split(points, [len(rows), len(rows) + len(stepped)])
    return Observations(points, rows, after - before, name)


def without_false_peaks(name: str, matrix: np.ndarray) -> str:
    """The nearest preparation that cannot give one cloud two peaks.

    A root tears a gap between the counts 0 and 1, and asinh between the two sides of zero if it bends on both. A sphere
    around a cloud can part it too, but rows that were never centred, and are not negative, fall on a mere patch of it.
    """
    one_sided, (scaling, *more) = matrix.min() >= 0, name.split("+")
    if scaling == "root" or (scaling == "log" and np.quantile(matrix, 0.05, axis=0).min() < -usual_size(matrix)):
        scaling = "none"
    elif scaling == "asinh" and not one_sided:
        scaling = "standard"
    on_a_patch = one_sided and scaling == "none" and more[:1] == ["cosine"]
    return "+".join([scaling, *(step for step in more if on_a_patch or step != "cosine")])


class _Column:
    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        self._values = values
        self._distinct, weights = np.unique(np.repeat(values, counts), return_counts=True)
        has_few = len(self._distinct) <= FEW_VALUES
        self._end = 0 if weights[0] >= weights[-1] else len(weights) - 1
        piled = weights[self._end]
        has_pile = not has_few and piled >= PILE * weights.sum() and piled >= 5 * np.median(weights)
        self.pile = has_pile & (values == self._distinct[self._end])
        self.is_flag, self.is_mostly_lowest = len(weights) <= 2, 2 * weights[0] > weights.sum()
        self.is_coarse = self.pile | has_few
        self.outward = np.ptp(values[~self.pile]) * (1 if self._end else -1)

    def step(self, are_counts: bool) -> tuple[float, float]:
        """The lowest value, where a step moves a row most, and the usual step; 0 if no value occurs twice."""
        distinct = self._distinct
        if are_counts and self.pile.any():
            return distinct[self._end], np.median(self._values[~self.pile]) - distinct[self._end]
        return distinct[0], np.median(np.diff(distinct)) if 1 < len(distinct) < len(self._values) else 0.0
