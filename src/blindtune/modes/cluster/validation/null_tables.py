"""Null tables: copies of a table without its groups."""

import numpy as np

from blindtune.features.repeats import distinct_rows
from blindtune.models.preprocess import FEW_VALUES

SQUARE_UP_TO = 2_000
"""Above this many columns no correlation matrix is formed."""
DRAWS = 8


def null_table(matrix: np.ndarray, family: str, seed: int) -> np.ndarray:
    """As many distinct rows as `matrix` has, or as many as its values allow."""
    rng = np.random.default_rng(seed)
    if family == "unimodal":
        marginals = np.column_stack([np.sort(one_peaked(column, rng)) for column in matrix.T])
    else:
        marginals = np.sort(matrix, axis=0)
    factor, noise = _dependence(matrix, family)
    copy = np.empty((0, matrix.shape[1]), np.float32)
    for _ in range(DRAWS):  # more than once only where discrete columns make rows repeat
        normal = rng.standard_normal((len(matrix), len(factor)), np.float32) @ factor
        normal += noise * rng.standard_normal(matrix.shape, np.float32)
        drawn = np.empty_like(matrix)
        np.put_along_axis(drawn, normal.argsort(axis=0), marginals.astype(np.float32), axis=0)
        copy = np.vstack([copy, drawn])
        copy = copy[distinct_rows(copy)[0]]
        if len(copy) >= len(matrix):
            break
    return copy[: len(matrix)]


def one_peaked(column: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The column itself if it has one peak, and else blurred until it has, with the same mean and spread."""
    from diptest import diptest

    values = np.unique(column)
    if len(values) <= FEW_VALUES:
        return column
    # Ties from rounding would count as peaks.
    untied = column + np.median(np.diff(values)) * rng.uniform(-0.5, 0.5, len(column))
    if diptest(untied)[1] > 0.05:
        return column
    noise = rng.standard_normal(len(column)) * column.std()
    for width in np.geomspace(0.05, 2, 17):
        blurred = column + width * noise
        if diptest(blurred)[1] > 0.9:
            break
    return column.mean() + (blurred - blurred.mean()) * column.std() / blurred.std()


def _dependence(matrix: np.ndarray, family: str) -> tuple[np.ndarray, float]:
    """A factor F and a weight w such that FᵀF + w²I is the correlation of the copy's normal scores."""
    from scipy import special, stats
    from sklearn.covariance import ledoit_wolf_shrinkage

    rows, columns = matrix.shape
    if family == "independent_marginals":
        return np.zeros((1, columns), np.float32), 1.0
    scores = special.ndtri(stats.rankdata(matrix, axis=0) / (rows + 1)).astype(np.float32)
    spread = np.maximum(scores.std(axis=0), 1e-6)
    scores = (scores - scores.mean(axis=0)) / spread
    # Shrinking gives the copy more dimensions than the table has, which lowers its score and flatters the table.
    shrinkage = float(ledoit_wolf_shrinkage(scores)) if family == "gaussian_copula" else 0.0
    factor = scores / np.sqrt(np.float32(rows))
    if columns <= SQUARE_UP_TO:
        correlation = (factor.T @ factor).astype(np.float64)
        if family == "unimodal":  # ties weaken a correlation, once in the table and once more in the copy
            kept = spread / special.ndtri(np.arange(1, rows + 1) / (rows + 1)).std()
            correlation = np.clip(correlation / np.outer(kept, kept), -1, 1)
        weights, axes = np.linalg.eigh(correlation)
        factor = (axes * np.sqrt(np.maximum(weights, 0))).T.astype(np.float32)
    return factor * np.float32(np.sqrt(1 - shrinkage)), float(np.sqrt(shrinkage))
