"""Scoring embeddings that were made elsewhere."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from blindtune.config.parsing import validate
from blindtune.errors import InputError
from blindtune.modes.embedding.scoring import DEFAULT_WEIGHTS, Judge, class_codes, multi_objective
from blindtune.modes.embedding.spec import Embedding
from blindtune.objective import Objective

DEFAULTS = Embedding()


def score_embeddings(
    features: ArrayLike,
    embeddings: Sequence[ArrayLike],
    *,
    labels: ArrayLike | None = None,
    weights: Mapping[str, float] | None = None,
    neighborhood_size: int = DEFAULTS.neighborhood_size,
    metric: str = "euclidean",
    metric_rows: int = DEFAULTS.metric_rows,
    seed: int = 0,
) -> dict[str, float]:
    """Every objective of the first embedding; the others are its repeats. `features` are used unscaled."""
    matrix, *maps = _checked([features, *embeddings], len(embeddings), neighborhood_size)
    objective = validate(Objective, {"weights": dict(weights or DEFAULT_WEIGHTS), "combine": "geometric"}, "weights")
    objective.check_metrics(DEFAULT_WEIGHTS, "weights")
    classes = None if labels is None else class_codes(np.asarray(labels))
    if classes is not None and classes.shape != (len(matrix),):
        raise InputError(f"labels: give one for each of the {len(matrix)} rows.")
    metrics = Judge(matrix, metric, neighborhood_size, metric_rows, seed, classes).measure(maps, DEFAULT_WEIGHTS)
    return metrics | {"multi_objective": multi_objective(metrics, objective.weights)}


def embedding_stability(
    embeddings: Sequence[ArrayLike],
    *,
    neighborhood_size: int = DEFAULTS.neighborhood_size,
    metric_rows: int = DEFAULTS.metric_rows,
    seed: int = 0,
) -> float:
    """The mean share of nearest neighbours that two of the embeddings have in common."""
    maps = _checked(embeddings, len(embeddings), neighborhood_size)
    return Judge(maps[0], "euclidean", neighborhood_size, metric_rows, seed).measure(maps, ["stability"])["stability"]


def _checked(values: Sequence[ArrayLike], repeats: int, neighborhood_size: int) -> list[np.ndarray]:
    if repeats < 2:
        raise InputError("embeddings: stability needs at least two.")
    arrays = [np.asarray(value, np.float64) for value in values]
    if any(array.ndim != 2 or len(array) != len(arrays[0]) or not np.isfinite(array).all() for array in arrays):
        raise InputError(
            "Every array must be two-dimensional and finite, with the same rows. "
            "A study's map is NaN for rows that were left out: remove them with dropna()."
        )
    if not 0 < neighborhood_size < len(arrays[0]) / 2:
        raise InputError(f"neighborhood_size must be at least 1, and under half of the {len(arrays[0])} rows.")
    return arrays
