"""Dividing a group along a valley of density that the maps did not draw.

Classes that touch share one patch of a map, the more so the more rows there are. The columns may still show a valley.
"""

import numpy as np

from blindtune.modes.cluster import valleys
from blindtune.modes.cluster.consensus import by_size
from blindtune.modes.cluster.valleys import Valley

LEAST_ROWS = 30
LEAST_SHARE = 0.03
"""Each side of a valley holds at least this share of all rows. Smaller groups are for the maps to find."""
STARTS = 3
SURE = 2.75
"""Standard errors."""
DEEP = 0.2
CROSSING = 0.05
"""A valley whose floor is above `DEEP` counts only if under this share of the smaller side's links cross it."""
DETOUR = 1.35
"""An arc or a ring casts two peaks on a line, but the rows between them lie this many times as far from it."""
PLACES = np.linspace(-0.25, 1.25, 61)


def divide(labels: np.ndarray, points: np.ndarray, neighbours: np.ndarray, smallest: int) -> tuple[np.ndarray, float]:
    """Cut each group in two, again and again, while it has a valley. Also gives the most standard errors of one."""
    labels, errors = labels.copy(), 0.0
    least, waiting = max(LEAST_ROWS, LEAST_SHARE * len(labels), smallest), list(range(labels.max() + 1))
    while waiting:
        group = waiting.pop()
        own = np.flatnonzero(labels == group)
        if len(own) < 2 * least or not (cuts := _cuts(points[own], least)):
            continue
        valley, side = max(cuts, key=lambda cut: cut[0].errors)
        narrow = valley.floor < DEEP or _crossing(own[side], own[~side], neighbours) < CROSSING
        if valley.errors >= SURE and narrow and _is_straight(points[own], side):
            labels[own[side]] = labels.max() + 1
            waiting += [group, labels.max()]
            errors = max(errors, valley.errors)
    return by_size(labels), errors


class Profile:
    """The density along a line on which two sides have their centres at 0 and 1, as sharp as their rows allow."""

    def __init__(self, along: np.ndarray, side: np.ndarray) -> None:
        self.along, self.fewer = along, int(min(side.sum(), (~side).sum()))
        width = np.clip(min(along[side].std(), along[~side].std()) * self.fewer**-0.2, 0.04, valleys.BANDWIDTH)
        self.density = np.exp(-0.5 * ((along[:, None] - PLACES) / width) ** 2).sum(axis=0)
        peaks = valleys.lower_peaks(self.density)
        # A sum of Gaussian weights has its mean over the root of 2 for variance.
        errors = (peaks - self.density) / np.sqrt((peaks + self.density) / 2**0.5)
        low = errors.argmax()
        self.valley = Valley(float(self.density[low] / peaks[low]), float(errors[low]))
        self.cut = PLACES[low] if errors[low] > 1 / 3 else 0.5

    @classmethod
    def between(cls, points: np.ndarray, side: np.ndarray) -> "Profile":
        return cls(valleys.project(points, points, side, ~side)[0], side)


def _cuts(points: np.ndarray, least: float) -> list[tuple[Valley, np.ndarray]]:
    """From each leading principal axis: two-means, and then the cut slides into the nearest valley."""
    centred, cuts = points - points.mean(axis=0), []
    for axis in np.linalg.eigh(centred.T @ centred)[1].T[::-1][:STARTS]:
        side = _two_means(centred, centred @ axis > 0)
        if min(side.sum(), (~side).sum()) < least:
            continue
        for _ in range(8):
            profile = Profile.between(points, side)
            moved = profile.along < profile.cut
            if min(moved.sum(), (~moved).sum()) < least or np.array_equal(moved, side):
                break
            side = moved
        if profile.valley.errors >= SURE:
            cuts.append((Profile(valleys.project_held_out(points, side, ~side)[0], side).valley, side))
    return cuts


def _two_means(points: np.ndarray, side: np.ndarray) -> np.ndarray:
    for _ in range(20):
        if side.all() or not side.any():
            break
        first, second = points[side].mean(axis=0), points[~side].mean(axis=0)
        side, before = points @ (second - first) < (first + second) @ (second - first) / 2, side
        if np.array_equal(side, before):
            break
    return side


def _crossing(first: np.ndarray, second: np.ndarray, neighbours: np.ndarray) -> float:
    links = np.isin(neighbours[first], second).sum() + np.isin(neighbours[second], first).sum()
    return links / (2 * neighbours.shape[1] * min(len(first), len(second)))


def _is_straight(points: np.ndarray, side: np.ndarray) -> bool:
    """Whether the rows in the valley lie as near to the line from peak to peak as the rows at the peaks."""
    profile = Profile.between(points, side)
    tops = (
        PLACES[np.where(half, profile.density, -1).argmax()] for half in (profile.cut > PLACES, profile.cut < PLACES)
    )
    count = max(10, profile.fewer // 5)
    slices = [
        points[np.argsort(np.abs(profile.along - place), kind="stable")[:count]] for place in (profile.cut, *tops)
    ]
    start = slices[1].mean(axis=0)
    step = slices[2].mean(axis=0) - start
    step /= np.linalg.norm(step) + 1e-300
    low, *high = (
        np.median(np.linalg.norm(own - start - np.outer((own - start) @ step, step), axis=1)) for own in slices
    )
    return bool(low <= DETOUR * max(high))
