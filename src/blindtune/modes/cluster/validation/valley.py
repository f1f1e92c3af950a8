"""Whether a valley of density parts two groups: Hartigan's dip test along a line that other rows have drawn."""

from dataclasses import dataclass

import numpy as np

FEWEST_DRAWING = 3
FEWEST_TESTED = 6
TABULATED = 1e-5
"""The smallest p-value in the dip test's table."""


@dataclass(frozen=True)
class Labelled:
    points: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Valley:
    p_value: float
    dip: float
    first: np.ndarray
    second: np.ndarray
    """Where the tested rows of each group lie along the line."""


UNTESTED = Valley(1.0, 0.0, np.empty(0), np.empty(0))


def dip_test(along: np.ndarray) -> tuple[float, float]:
    """The dip and its p-value (Hartigan and Hartigan 1985). The null hypothesis is that the values have one peak.

    Beyond the table, the p-value is the Dvoretzky-Kiefer-Wolfowitz bound, as the dip is at most the distance between
    the sample's distribution function and the true one.
    """
    from diptest import diptest

    if len(along) < FEWEST_TESTED:
        return 0.0, 1.0
    dip, p_value = diptest(along)
    return dip, min(max(p_value, TABULATED), max(2 * np.exp(-2 * len(along) * dip**2), 1e-300))


def held_out_valley(
    drawing: Labelled, held_out: Labelled, pair: tuple[int, int], steps: np.ndarray, rng: np.random.Generator
) -> Valley:
    """The `drawing` rows give a shrunken linear discriminant, and the `held_out` rows are tested along it.

    Two guards can raise the p-value. The empty space between two values of a rating is no valley, so the rows are
    blurred by the two largest steps along the line: from one category or rare gene to another, two columns change. And
    two pieces of one cloud may meet at a narrow waist, with other pieces on either side, so the test is repeated with
    every row that lies near the line.
    """
    first, second = (drawing.points[drawing.labels == group] for group in pair)
    if min(len(first), len(second)) < FEWEST_DRAWING:
        return UNTESTED
    points, labels = held_out.points, held_out.labels
    if points.shape[1] <= 3:
        centre, radius = _clearest_ball(first, second)
        first, second = (side[np.linalg.norm(side - centre, axis=1) <= radius] for side in (first, second))
        near = np.linalg.norm(points - centre, axis=1) <= radius
        points, labels = points[near], labels[near]

    line = _discriminant(first, second)
    along = points @ line + np.sort(np.abs(steps @ line))[-2:].sum() * rng.uniform(-0.5, 0.5, len(points))
    sides = balanced(along[labels == pair[0]], along[labels == pair[1]])
    dip, p_value = dip_test(tested := np.concatenate(sides))
    if p_value < 0.5:
        start, way = first.mean(axis=0), second.mean(axis=0) - first.mean(axis=0)

        def offsets(rows: np.ndarray) -> np.ndarray:
            return np.linalg.norm(rows - start - np.outer((rows - start) @ line / (way @ line + 1e-300), way), axis=1)

        beside = ~np.isin(labels, pair) & (along >= tested.min()) & (along <= tested.max())
        in_tube = offsets(points[beside]) <= min(np.median(offsets(first)), np.median(offsets(second)))
        p_value = max(p_value, dip_test(np.append(tested, along[beside][in_tube]))[1])
    return Valley(p_value, dip, *sides)


def _clearest_ball(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float]:
    """No line parts rings or moons, but one does near the place where they come closest.

    Of balls around that place which hold all, a quarter or an eighth of each group: that with the clearest dip.
    """
    from scipy.spatial.distance import cdist

    one, other = np.unravel_index(cdist(first, second).argmin(), (len(first), len(second)))
    centre = (first[one] + second[other]) / 2
    away = [np.linalg.norm(side - centre, axis=1) for side in (first, second)]

    def p_value(radius: float) -> float:
        sides = first[away[0] <= radius], second[away[1] <= radius]
        line = _discriminant(*sides)
        return dip_test(np.concatenate(balanced(sides[0] @ line, sides[1] @ line)))[1]

    shares = [share for share in (1 / 4, 1 / 8) if share * min(len(first), len(second)) >= FEWEST_TESTED]
    return centre, min([np.inf, *(max(np.quantile(side, share) for side in away) for share in shares)], key=p_value)


def balanced(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A large group would drown a small one's peak. It keeps the rows nearest the border, twice as many as that has.

    A stretch of one peak still has one peak.
    """
    most = 2 * min(len(first), len(second))
    return np.sort(first)[max(len(first) - most, 0) :], np.sort(second)[:most]


def _discriminant(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Fisher's direction from the first group to the second, with the covariance shrunk as by Ledoit and Wolf."""
    from sklearn import config_context
    from sklearn.covariance import ledoit_wolf_shrinkage

    within = np.vstack([first - first.mean(axis=0), second - second.mean(axis=0)])
    with config_context(assume_finite=True, skip_parameter_validation=True):  # the checks cost more than the rest
        shrinkage = np.clip(ledoit_wolf_shrinkage(within, assume_centered=True), 1e-3, 1)
    ridge = (shrinkage * np.mean(within**2) + 1e-12) * np.eye(within.shape[1])
    covariance = (1 - shrinkage) * within.T @ within / len(within) + ridge
    line = np.linalg.solve(covariance, second.mean(axis=0) - first.mean(axis=0))
    return line / (np.linalg.norm(line) + 1e-300)
