"""Valleys of density between two sets of rows, in the table's own columns."""

from dataclasses import dataclass

import numpy as np

from blindtune.modes.cluster.copies import FEW_VALUES
from blindtune.seeds import derive_seed

SHRINKAGE = 0.2
BANDWIDTH = 0.12
"""As a share of the distance between the two sets' centres."""
FOLDS = 5
LEAST_SIDE = 0.1
"""The least share of the rows on each side of a single column's valley."""


@dataclass(frozen=True)
class Valley:
    floor: float = 1.0
    """The lowest density between two sets, as a share of the lower peak."""
    errors: float = 0.0
    """Its depth in standard errors."""

    @property
    def depth(self) -> float:
        """From 0 to 1. A floor above 0.55 counts for nothing, since a bent band casts such a shadow on a line."""
        return float(np.clip((0.55 - self.floor) / 0.35, 0, 1) * np.clip((self.errors - 3) / 2, 0, 1))


def between(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> Valley:
    """Along the line that best tells the two sets apart."""
    return _lowest(*project(points, points, first, second), first | second)


def held_out(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> Valley:
    return _lowest(*project_held_out(points, first, second), first | second)


def project_held_out(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `project`, with each row on a line drawn without it: in many columns, some line parts any two sets."""
    folds = np.argsort(np.argsort(first + 2 * second, kind="stable")) % FOLDS
    along, aside = np.empty((2, len(points)))
    for own in (folds == fold for fold in range(FOLDS)):
        along[own], aside[own] = project(points[own], points, first & ~own, second & ~own)
    return along, aside


def in_one_column(matrix: np.ndarray) -> tuple[Valley, int, float]:
    """The clearest valley that a single column shows, that column, and the value at which it parts."""
    found = [(Valley(), 0, 0.0)]
    for index, column in enumerate(matrix.T):
        values = np.sort(column).astype(np.float64)
        if len(np.unique(values)) <= FEW_VALUES:
            continue
        below = np.arange(1, len(values))
        size = 1 + int((np.cumsum(values - values.mean())[:-1] ** 2 / (below * below[::-1])).argmax())  # Otsu's cut
        if min(size, len(values) - size) >= LEAST_SIDE * len(values):
            first = np.arange(len(values)) < size
            found.append((between(values[:, None], first, ~first), index, float(values[size - 1 : size + 1].mean())))
    return max(found, key=lambda entry: (entry[0].depth, entry[0].errors))


def without_steps(matrix: np.ndarray, seed: int) -> np.ndarray:
    """Ratings and flags spread evenly over their steps, since the empty space between two steps is no valley."""
    rng, smooth = np.random.default_rng(derive_seed(seed, "steps")), matrix.copy()
    for column in smooth.T:
        if 1 < len(values := np.unique(column)) <= FEW_VALUES:
            column += np.median(np.diff(values)) * rng.uniform(-0.5, 0.5, len(column))
    return smooth


def project(
    rows: np.ndarray, points: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place on a shrunk linear discriminant, with the centres at 0 and 1, and its distance from that."""
    start = points[first].mean(axis=0)
    step = points[second].mean(axis=0) - start
    scatter = np.vstack([points[first] - start, points[second] - start - step])
    covariance = scatter.T @ scatter / len(scatter)
    ridge = SHRINKAGE * np.trace(covariance) / len(step) + 1e-12 * (step @ step) + 1e-300
    axis = np.linalg.solve((1 - SHRINKAGE) * covariance + ridge * np.eye(len(step)), step)
    along = (rows - start) @ axis / max(step @ axis, 1e-300)
    return along, np.linalg.norm(rows - start - np.outer(along, step), axis=1)


def lower_peaks(density: np.ndarray) -> np.ndarray:
    """At each place, the lower of the highest densities to its left and to its right."""
    return np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]) + 1e-9


def _lowest(along: np.ndarray, aside: np.ndarray, members: np.ndarray) -> Valley:
    # Other rows that lie near the line count too, or a group in between would pass for a valley.
    counted = members | (aside <= np.median(aside[members]))
    density = np.exp(-0.5 * ((along[counted, None] - np.linspace(-0.25, 1.25, 31)) / BANDWIDTH) ** 2).sum(axis=0)
    peaks = lower_peaks(density)
    low = ((density + 1e-9) / peaks).argmin()
    return Valley(float(density[low] / peaks[low]), float((peaks - density)[low] / np.sqrt((peaks + density)[low])))
