"""Values that stand for "no value", and what takes the place of an empty cell."""

import re

import numpy as np

DONORS = 2_000
CODE = re.compile(r"-?(9{2,}[6-8]?(\.9+)?|(\d)\3{3,}|3276[678]|65535|214748364[78]|429496729\d)|-9(\.9+)?|-9{2,}\d")
"""As surveys and instruments mark a missing value."""
ROUND_CODE = re.compile(r"-10*|10{6,}")
"""Also true values, so they count as codes only when they repeat very far from all others."""


def find_sentinels(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Of the values far outside the rest of their column: the codes for "no value", and the others that repeat.

    Those others are data, such as a high dose.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ends = sorted({*range(len(distinct))[:3], *range(len(distinct))[-3:]})
    repeated = counts >= max(3, counts.sum() / 200)
    coded = [n for n in ends if _is_code(distinct[n]) and (repeated[n] or abs(distinct[n]) >= 999)]
    if len(rest := np.delete(distinct, coded)) < 2:
        return [], []
    codes = {
        value
        for value in distinct[coded].tolist()
        if _beyond(value, rest) > (1e6 if abs(value) > 1e10 else 1) or value < 0 <= rest[0]
    }
    far: set[float] = set()
    if len(rest) > 20:
        often = [distinct[n].item() for n in ends if repeated[n] and 2 * counts[n] < counts.sum() and distinct[n]]
        rest = np.setdiff1d(rest, often)
        far = {value for value in often if _beyond(value, rest) > 20}
        codes |= {value for value in far if ROUND_CODE.fullmatch(f"{value:.15g}")}
        # A column that is never negative otherwise, such as an age, marks a missing value with -1, -7 or -200.
        codes |= {value for value in often if value < 0 <= rest[0] and value % 1 == 0 and _beyond(value, rest) > 0.5}
    return sorted(codes), sorted(far - codes)


def _is_code(value: float) -> bool:
    return abs(value) >= 1e19 or bool(CODE.fullmatch(f"{value:.{10 if value % 1 == 0 else 7}g}"))


def _beyond(value: float, rest: np.ndarray) -> float:
    """How far a value lies outside the sorted others, in widths of their range."""
    return max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0])


def evenly(matrix: np.ndarray, count: int) -> np.ndarray:
    """At most that many rows, the same whatever their order. Empty ones do not count."""
    keys, filled = np.zeros(len(matrix)), np.flatnonzero(~np.isnan(matrix).all(axis=1))
    for values, weight in zip(matrix.T, np.random.default_rng(0).random(matrix.shape[1:]), strict=True):
        keys += np.nan_to_num(values) * weight
    return matrix[filled[np.argsort(keys[filled], kind="stable")][:: -(-len(filled) // count) or 1]]


def donors_of(matrix: np.ndarray) -> np.ndarray:
    """Fewer in a very wide table, since a study stores them."""
    return evenly(matrix, min(DONORS, 5_000_000 // matrix.shape[1]))


def fill_from_nearest(matrix: np.ndarray, donors: np.ndarray, blocks: list[int], n_scaled: int) -> None:
    """Where a row lacks under half of its cells, copy them from the most similar donor.

    A median would put all such rows on one plane, and often between the groups, where they make a group of their own.
    `blocks` numbers the table's column behind each column. The first `n_scaled` are standardised for the comparison.
    """
    holes = np.isnan(matrix[:, np.unique(blocks, return_index=True)[1]]).mean(axis=1)
    if not len(rows := np.flatnonzero((holes > 0) & (holes < 0.5))):
        return
    from sklearn.impute import KNNImputer

    centre, spread = np.nanmean(donors, axis=0, dtype=float), np.nanstd(donors, axis=0, dtype=float)
    spread[n_scaled:] = 1
    spread[spread == 0] = 1
    imputer = KNNImputer(n_neighbors=1, keep_empty_features=True).fit((donors - centre) / spread)
    for part in np.array_split(rows, 1 + len(rows) // 5_000):
        filled = imputer.transform((matrix[part] - centre) / spread) * spread + centre
        matrix[part] = np.where(
            np.isnan(matrix[part]), np.where(np.abs(filled) < 1e-12 * spread, 0, filled), matrix[part]
        )
