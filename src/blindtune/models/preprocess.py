"""Preparations: how columns become distances. Every function here is plain.

A preparation is named by its scaling and any further steps, as in `standard+local`. It is fitted as a pipeline of
scikit-learn's own objects, so that users can take it away.
"""

from typing import Any

import numpy as np

from blindtune.constants import COMPONENTS, LOCAL_AXES, LOCAL_NEIGHBORS, LOCAL_RIDGE, LOCAL_ROWS, SKEWED
from blindtune.models.neighbors import neighbors_within


def fit_preparation(name: str, matrix: np.ndarray, n_measures: int) -> Any:
    """The scaling touches only the first `n_measures` columns: the others are weighted already."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import Pipeline

    scaling, *more = name.split("+")
    rows = matrix.astype(np.float64)
    scaler = _scaler(scaling if n_measures else "none", rows[:, :n_measures])
    if 0 < n_measures < rows.shape[1]:
        scaler = make_column_transformer((scaler, slice(0, n_measures)), remainder="passthrough")
    steps, rows = [(scaling, scaler)], scaler.fit(rows, None).transform(rows)
    for step in more:
        for part, model in _further(step, rows):
            steps.append((part, model))
            rows = model.transform(rows)
    return Pipeline(steps)


def prepared(preparation: Any, matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(preparation.transform(matrix.astype(np.float64)), np.float32)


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


def skewed_columns(measures: np.ndarray) -> np.ndarray:
    centred = measures - measures.mean(axis=0, dtype=np.float64)
    return np.abs(np.mean((centred / (centred.std(axis=0) + 1e-300)) ** 3, axis=0)) > SKEWED


def usual_size(measures: np.ndarray) -> float:
    return float(np.median(np.abs(measures[measures != 0]))) if measures.any() else 1.0


def _scaler(name: str, measures: np.ndarray) -> Any:
    from sklearn import preprocessing
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import make_pipeline

    if name == "none":
        return preprocessing.StandardScaler(with_mean=False, with_std=False)
    if name == "root":
        return make_pipeline(
            *(preprocessing.FunctionTransformer(step) for step in (np.abs, np.sqrt)), _scaler("none", measures)
        )
    if name == "log":
        # One size for all columns, so that those which hold nothing but noise around 0 stay small.
        shift = preprocessing.MinMaxScaler().fit(np.outer([0, usual_size(measures)], np.ones(measures.shape[1])))
        return make_pipeline(
            FrozenEstimator(shift), preprocessing.FunctionTransformer(np.arcsinh), _scaler("none", measures)
        )
    if name == "peaks":
        weights = _peak_weights(measures)
        ends = [measures.mean(axis=0), measures.mean(axis=0) + measures.std(axis=0) / weights]
        return FrozenEstimator(preprocessing.MinMaxScaler().fit(ends))
    if name == "asinh":
        # asinh is straight within a column's usual size and logarithmic beyond. A vast size leaves a column as it is.
        zero = np.where(measures.min(axis=0) >= 0, measures.min(axis=0), np.median(measures, axis=0))
        usual = np.ma.median(np.ma.masked_equal(np.abs(measures - zero), 0), axis=0).filled(1)
        size = np.where(skewed_columns(measures), usual, 1e3 * np.ptp(measures, axis=0))
        shift = FrozenEstimator(preprocessing.MinMaxScaler().fit([zero, zero + size]))
        return make_pipeline(shift, preprocessing.FunctionTransformer(np.arcsinh), preprocessing.StandardScaler())
    kinds = {"standard": preprocessing.StandardScaler, "robust": preprocessing.RobustScaler}
    return (kinds | {"range": preprocessing.MinMaxScaler})[name]()


def peaked_columns(measures: np.ndarray) -> np.ndarray:
    """Those that have several peaks by Hartigan's dip test. A column of few values has steps, not peaks."""
    from diptest import diptest

    rng, found = np.random.default_rng(0), []
    for column in measures.T:
        values, counts = np.unique(column, return_counts=True)
        smooth = len(values) > 12 and counts.max() < len(column) / 5
        untied = column + np.median(np.diff(values)) * rng.uniform(-0.5, 0.5, len(column)) if smooth else column
        found.append(smooth and diptest(untied)[1] < 0.001)
    return np.array(found, bool)


def _peak_weights(measures: np.ndarray) -> np.ndarray:
    """The columns without peaks together weigh a tenth of one that has them."""
    peaked = peaked_columns(measures)
    return np.where(peaked | ~peaked.any(), 1, (10 * max(np.sum(~peaked), 1)) ** -0.5)


def _further(step: str, rows: np.ndarray) -> list[tuple[str, Any]]:
    from sklearn.decomposition import PCA
    from sklearn.frozen import FrozenEstimator
    from sklearn.preprocessing import Normalizer

    if step == "cosine":
        return [(step, Normalizer().fit(rows))]
    most = min(COMPONENTS, rows.shape[1] // 2) if step == "components" else min(LOCAL_AXES, len(rows) // 8)
    solver = "randomized" if rows.shape[1] > 200 else "covariance_eigh"
    axes = PCA(max(min(most, *rows.shape), min(2, rows.shape[1])), svd_solver=solver, random_state=0).fit(rows)
    if step == "components":
        return [(step, axes)]
    # Near neighbours mostly share a group, so their differences show the spread within groups, which is evened out.
    rows = axes.transform(rows[:: -(-len(rows) // LOCAL_ROWS)])
    differences = (rows[:, None] - rows[neighbors_within(rows, LOCAL_NEIGHBORS)[0]]).reshape(-1, rows.shape[1])
    ridge = np.eye(rows.shape[1]) * np.sqrt(LOCAL_RIDGE * len(differences) * np.mean(differences**2) / 2)
    whitening = PCA(whiten=True, svd_solver="covariance_eigh").fit(np.vstack([differences, ridge, -ridge]))
    return [("axes", FrozenEstimator(axes)), (step, FrozenEstimator(whitening))]
