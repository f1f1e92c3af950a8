"""Preparations: how columns become distances. Every function here is plain.

A preparation is named by its scaling and any further steps, as in `standard+local`. It is fitted as a pipeline of
scikit-learn's own objects, so that users can take it away.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from blindtune.models.neighbors import nearest_others

COMPONENTS = 20
"""Leading components keep what groups differ in, and drop the many small axes of noise."""
AXES = 50
"""Neighbours among these leading axes of a wide table are nearly those among all its columns, and far cheaper."""
LOCAL_AXES = 40
"""The leading axes that are whitened. Later ones hold mostly noise, which whitening would blow up."""
LOCAL_ROWS = 1_500
"""Among more rows, neighbours lie so close that their differences no longer show the shape of a group."""
LOCAL_RIDGE = 0.05
"""As a share of the mean variance. Without it, an axis along which neighbours never differ would be blown up."""
FEW_VALUES = 12
"""A column with no more distinct values is a rating, a flag or a small count: it has steps, not peaks."""


def fit_preparation(name: str, matrix: np.ndarray, n_measures: int) -> Any:
    """The scaling touches only the first `n_measures` columns: the others are weighted already."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import Pipeline

    (scaling, *steps), rows = name.split("+"), matrix.astype(np.float64)
    scaler = STEPS[scaling](rows[:, :n_measures]) if n_measures else "passthrough"
    if n_measures < rows.shape[1]:
        scaler = make_column_transformer((scaler, slice(0, n_measures)), remainder="passthrough")
    pipeline = Pipeline([(scaling, scaler)]).fit(rows)
    for step in steps:
        scaled = pipeline.transform(rows)
        pipeline.steps.append((step, PARTS[step](scaled, n_measures) if step in PARTS else STEPS[step](scaled)))
    return pipeline


def leading_columns(rows: np.ndarray, n_measures: int) -> Any:
    return _kept_columns(rows, slice(0, n_measures or None))


def other_columns(rows: np.ndarray, n_measures: int) -> Any:
    """All of them, where the rows have no others."""
    return _kept_columns(rows, slice(n_measures % rows.shape[1], None))


def _kept_columns(rows: np.ndarray, columns: slice) -> Any:
    from sklearn.compose import make_column_transformer

    return make_column_transformer(("passthrough", columns)).fit(rows)


def prepared(preparation: Any, matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(preparation.transform(matrix.astype(np.float64)), np.float32)


def unscaled(measures: np.ndarray) -> Any:
    from sklearn.preprocessing import StandardScaler

    return StandardScaler(with_mean=False, with_std=False)


def standard_scaling(measures: np.ndarray) -> Any:
    from sklearn.preprocessing import StandardScaler

    return StandardScaler()


def robust_scaling(measures: np.ndarray) -> Any:
    from sklearn.preprocessing import RobustScaler

    return RobustScaler()


def range_scaling(measures: np.ndarray) -> Any:
    from sklearn.preprocessing import MinMaxScaler

    return MinMaxScaler()


def root_scaling(measures: np.ndarray) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    return make_pipeline(FunctionTransformer(np.abs), FunctionTransformer(np.sqrt), unscaled(measures))


def log_scaling(measures: np.ndarray) -> Any:
    """asinh with one size for all columns, so that those which hold nothing but noise around 0 stay small."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

    shift = MinMaxScaler().fit(np.outer([0, usual_size(measures)], np.ones(measures.shape[1])))
    return make_pipeline(FrozenEstimator(shift), FunctionTransformer(np.arcsinh), unscaled(measures))


def asinh_scaling(measures: np.ndarray) -> Any:
    """asinh is straight within a skewed column's usual size, and logarithmic beyond. A vast size changes nothing."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

    zero = np.where(measures.min(axis=0) >= 0, measures.min(axis=0), np.median(measures, axis=0))
    usual = np.ma.median(np.ma.masked_equal(np.abs(measures - zero), 0), axis=0).filled(1)
    ends = [zero, zero + np.where(skewed_columns(measures), usual, 1e3 * np.ptp(measures, axis=0))]
    return make_pipeline(FrozenEstimator(MinMaxScaler().fit(ends)), FunctionTransformer(np.arcsinh), StandardScaler())


def peak_scaling(measures: np.ndarray) -> Any:
    """Standardised, and the columns with one peak together weigh a tenth of one that has several."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.preprocessing import MinMaxScaler

    peaked, centre = peaked_columns(measures), measures.mean(axis=0)
    weights = np.where(peaked | ~peaked.any(), 1, (10 * max(np.sum(~peaked), 1)) ** -0.5)
    return FrozenEstimator(MinMaxScaler().fit([centre, centre + measures.std(axis=0) / weights]))


def unit_length(rows: np.ndarray) -> Any:
    from sklearn.preprocessing import Normalizer

    return Normalizer().fit(rows)


def leading_components(rows: np.ndarray) -> Any:
    return principal_axes(rows, min(COMPONENTS, rows.shape[1] // 2))


def leading_axes(rows: np.ndarray) -> Any:
    return principal_axes(rows, AXES)


def local_whitening(rows: np.ndarray) -> Any:
    """Near neighbours mostly share a group, so their differences show the spread within groups. This evens it out."""
    from sklearn.decomposition import PCA
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import make_pipeline

    axes = principal_axes(rows, min(LOCAL_AXES, len(rows) // 8))
    rows = axes.transform(rows[:: -(-len(rows) // LOCAL_ROWS)])
    differences = (rows[:, None] - rows[nearest_others(rows, 10)[0]]).reshape(-1, rows.shape[1])
    ridge = np.eye(rows.shape[1]) * np.sqrt(LOCAL_RIDGE * len(differences) * np.mean(differences**2) / 2)
    whitening = PCA(whiten=True, svd_solver="covariance_eigh").fit(np.vstack([differences, ridge, -ridge]))
    return FrozenEstimator(make_pipeline(axes, whitening))


def principal_axes(rows: np.ndarray, most: int) -> Any:
    from sklearn.decomposition import PCA

    solver = "randomized" if rows.shape[1] > max(200, len(rows) / 10) else "covariance_eigh"
    return PCA(max(min(most, *rows.shape), min(2, rows.shape[1])), svd_solver=solver, random_state=0).fit(rows)


def skewed_columns(measures: np.ndarray) -> np.ndarray:
    centred = measures - measures.mean(axis=0, dtype=np.float64)
    return np.abs(np.mean((centred / (centred.std(axis=0) + 1e-300)) ** 3, axis=0)) > 1  # the usual line for skewness


def usual_size(measures: np.ndarray) -> float:
    return float(np.median(np.abs(measures[measures != 0]))) if measures.any() else 1.0


def peaked_columns(measures: np.ndarray) -> np.ndarray:
    """Those that have several peaks by Hartigan's dip test."""
    from diptest import diptest

    rng, found = np.random.default_rng(0), []
    for column in measures.T:
        values, counts = np.unique(column, return_counts=True)
        smooth = len(values) > FEW_VALUES and counts.max() < len(column) / 5
        untied = column + np.median(np.diff(values)) * rng.uniform(-0.5, 0.5, len(column)) if smooth else column
        found.append(smooth and diptest(untied)[1] < 0.001)
    return np.array(found, bool)


PARTS = {"measures": leading_columns, "model": leading_columns, "pieces": other_columns}
"""Steps that keep only the `n_measures` leading columns, or only the others. They come right after the scaling."""
STEPS: dict[str, Callable[[np.ndarray], Any]] = {
    "none": unscaled,
    "standard": standard_scaling,
    "robust": robust_scaling,
    "range": range_scaling,
    "root": root_scaling,
    "log": log_scaling,
    "asinh": asinh_scaling,
    "peaks": peak_scaling,
    "cosine": unit_length,
    "components": leading_components,
    "axes": leading_axes,
    "local": local_whitening,
}
"""A scaling gives a transformer that is yet to be fitted, and a further step one that is fitted."""
