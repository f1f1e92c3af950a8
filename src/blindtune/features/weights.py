"""How much a flag, a category or a number with few values counts beside standardised measures."""

import numpy as np

from blindtune.models.preprocess import FEW_VALUES

NEIGHBOURS = 15
FULL = 2.0
"""The gap that standardising gives an even flag."""
LITTLE = 0.05
"""A column with less support than this goes with little else."""
LEAST = 0.05
"""The share of the usual gap that remains to a column with no support."""


def gaps(measures: np.ndarray, parts: list[np.ndarray]) -> list[float]:
    """For each block of indicators, the distance between two rows that differ in it. NaN marks an empty cell.

    A gap wider than the distance between neighbours cuts the table into one island for each level, whatever the column
    means. So a column gets half of that distance if other flags and categories bear it out, and else next to none. It
    gets more only as far as it goes with any two other columns.
    """
    measures, support = _standardised(measures), np.array(supports(measures, parts))
    if not _neighbour_distance(measures):  # all is discrete, so no column is set apart
        return np.clip(support / LITTLE, LEAST, 1).round(4).tolist()
    shares = np.clip(np.array(supports(measures[:, :0], parts)) / LITTLE, LEAST, 1)
    sides = [_centred(part) * share / np.sqrt(min(part.shape[1], 2)) for part, share in zip(parts, shares, strict=True)]
    usual = min(1, 0.5 * _neighbour_distance(np.hstack([measures, *sides])))
    return np.maximum(usual * shares, FULL * np.where(support < LITTLE, 0, support)).round(4).tolist()


def supports(measures: np.ndarray, parts: list[np.ndarray]) -> list[float]:
    """For each block of indicators, how strongly it goes with its second closest column, from 0 to 1.

    The closest may be the same fact twice, as a town and its region are. The strength is Cramér's V squared, less what
    chance gives; against a measure, that is the share of its variance explained.
    """
    blocks = [_standardised(part) if part.shape[1] == 1 else _chi_scaled(part) for part in parts]
    everything = np.hstack([_standardised(measures), *blocks])
    widths = np.array([1] * measures.shape[1] + [block.shape[1] for block in blocks])
    free, starts, found = np.maximum(widths - 1, 1), np.cumsum(widths) - widths, []
    for number, block in enumerate(blocks, measures.shape[1]):
        squares = np.add.reduceat(((block.T @ everything / len(block)) ** 2).sum(axis=0), starts)
        shared = (squares - free * free[number] / len(block)) / np.minimum(free, free[number])
        found.append(min(float(np.sort([0, 0, *np.delete(shared, number)])[-2]), 1))
    return found


def unsupported_steps(numbers: np.ndarray, parts: list[np.ndarray]) -> list[int]:
    """Those of the `numbers` that have few values, as a year has, and go with little else.

    Standardised, they would cut the table at each step. Where under two numbers are finely measured, as in a
    questionnaire, there are none: steps are then all that the table has.
    """
    levels = [np.unique(values[~np.isnan(values)]) for values in numbers.T]
    stepped = [number for number, values in enumerate(levels) if len(values) <= FEW_VALUES]
    if not stepped or numbers.shape[1] - len(stepped) < 2:
        return []
    blocks = [np.where(np.isnan(numbers[:, [n]]), np.nan, numbers[:, [n]] == levels[n]) for n in stepped]
    support = supports(np.delete(numbers, stepped, axis=1), [*blocks, *parts])
    return [number for number, strength in zip(stepped, support, strict=False) if strength < LITTLE]


def _centred(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values - np.nanmean(values, axis=0, dtype=float))


def _standardised(values: np.ndarray) -> np.ndarray:
    spread = np.nanstd(values, axis=0, dtype=float)
    return np.nan_to_num((values - np.nanmean(values, axis=0, dtype=float)) / np.where(spread > 0, spread, 1))


def _chi_scaled(indicators: np.ndarray) -> np.ndarray:
    shares = np.nanmean(indicators, axis=0, dtype=float)
    return np.nan_to_num((indicators - shares) / np.sqrt(np.where(shares > 0, shares, 1)))


def _neighbour_distance(measures: np.ndarray) -> float:
    from sklearn.neighbors import NearestNeighbors

    if not measures.size:
        return 0
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(measures))).fit(measures)
    return round(float(np.median(search.kneighbors(measures[:: 1 + len(measures) // 500])[0][:, -1])), 4)
