"""Columns that go round, such as a longitude: 359 degrees lie next to 1."""

import math
import re

import numpy as np

PERIODS = {
    **dict.fromkeys(("deg", "degree", "degrees", "\u00b0"), 360.0),
    **dict.fromkeys(("rad", "radian", "radians"), math.tau),
    "hourangle": 24.0,
}
RIGHT_ASCENSION = re.compile(r"(.* )?(ra ?(j?2000|b?1950|icrs|deg)?|right ascension|alpha j2000)( .*)?")
ANGLE = re.compile(
    r"(.* )?([ge]?lon|lng|longitude|azimuth|bearing|heading|hue|angle|dihedral|wind dir(ection)?)( .*)?|(.* )?long"
)
NEAR_SEAM = 0.05
"""The least share of the circle that rows leave free, where the file's numbers start again, if they do not cross it."""
BINS = 360


def period_of(name: str, unit: str, values: np.ndarray) -> float:
    """One turn in the column's unit, or 0 if it is no angle. `name` is in lower case, with spaces between its words."""
    words = re.findall(r"[^\W_]+|\u00b0", name)
    spaced, known = " ".join(words), values[~np.isnan(values)]
    period = PERIODS.get(unit.strip("()[] ").lower()) or (len(words) > 1 and PERIODS.get(words[-1]))
    if not period:
        if not (RIGHT_ASCENSION.fullmatch(spaced) or ANGLE.fullmatch(spaced)):
            return 0
        # Without a unit, only values that fill a smaller circle to its very ends are not in degrees.
        smaller = (math.tau, 24.0) if RIGHT_ASCENSION.fullmatch(spaced) else (math.tau,)
        period = next((turn for turn in smaller if _fits(known, turn) and np.ptp(known) > 0.99 * turn), 360.0)
    return period if _fits(known, period) else 0


def _fits(values: np.ndarray, period: float) -> bool:
    """Whether they run from 0 to one turn, or from half a turn below 0 to half a turn above."""
    low, high, slack = values.min(), values.max(), 1e-3 * period
    return any(start - slack <= low and high <= start + period + slack for start in (0, -period / 2))


def best_cut(values: np.ndarray, period: float) -> float:
    """Where to cut the circle open: the file's own seam, unless the rows are at least twice as sparse elsewhere."""
    from scipy.special import logsumexp

    known = values[~np.isnan(values)]
    seam = float(known.min() + known.max() - period) / 2
    if period - np.ptp(known) > max(NEAR_SEAM * period, np.diff(np.sort(known)).max() / 2):
        return seam
    counts = np.bincount(((known - seam) / period * BINS).astype(int) % BINS, minlength=BINS)
    edges = np.arange(BINS) * math.tau / BINS
    # A von Mises kernel about 6 degrees wide. In logarithms, the middle of an empty arc stays its lowest point.
    density = logsumexp(100 * np.cos(edges[:, None] - edges - math.pi / BINS), b=counts, axis=1)
    if density[0] - density.min() < math.log(2):
        return seam
    cut = seam + int(density.argmin()) * period / BINS
    return cut - period if np.mean(known < cut) > 0.5 else cut  # most rows keep their values


def unwrapped(values: np.ndarray, cut: float, period: float) -> np.ndarray:
    """The same angles, within the one turn that starts at `cut`."""
    return values - period * np.floor((values - cut) / period)
