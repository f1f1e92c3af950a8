"""How much a flag or a category counts beside standardised measures."""

import numpy as np

NEIGHBOURS = 15
FULL = 2.0
"""The gap that standardising gives an even flag."""


def gaps(measures: np.ndarray, parts: list[np.ndarray]) -> list[float]:
    """For each block of indicators, the distance between two rows that differ in it. NaN marks an empty cell.

    A gap wider than the distance between neighbours cuts the table into one island for each level, whatever the column
    means. So a column starts below that, and gains only as far as two other columns bear it out.
    """
    measures = _standardised(measures)
    if not (floor := min(1, 0.5 * _neighbour_distance(measures))):  # all is discrete, so no column is set apart
        return [1] * len(parts)
    blocks = [_standardised(part) if part.shape[1] == 1 else _chi_scaled(part) for part in parts]
    everything = np.hstack([measures, *blocks])
    widths = np.array([1] * measures.shape[1] + [block.shape[1] for block in blocks])
    free, starts, found = np.maximum(widths - 1, 1), np.cumsum(widths) - widths, []
    for number, block in enumerate(blocks, measures.shape[1]):
        squares = np.add.reduceat(((block.T @ everything / len(block)) ** 2).sum(axis=0), starts)
        # Cramér's V squared, less what chance gives; against a measure, the share of its variance explained.
        shared = (squares - free * free[number] / len(block)) / np.minimum(free, free[number])
        second = np.sort([0, 0, *np.delete(shared, number)])[-2]
        found.append(round(max(floor, FULL * min(float(second), 1)), 4))
    return found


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
