"""What the report says of each group: its size, what sets it apart, and how it meets the known classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blindtune.metrics.groups import adjusted_rand, contingency, recovery

MARKERS = 3
MOST_CLASSES = 1_000


def markers(matrix: np.ndarray, names: Sequence[str], labels: np.ndarray) -> list[list[tuple[str, float]]]:
    """For each group, the columns whose mean is furthest from the other rows', in the column's deviations."""
    spread, total, found = (
        np.maximum(matrix.std(axis=0, dtype=np.float64), 1e-30),
        matrix.sum(axis=0, dtype=np.float64),
        [],
    )
    for group in range(labels.max() + 1):
        own = matrix[labels == group].sum(axis=0, dtype=np.float64)
        size = int((labels == group).sum())
        shifts = (own / max(size, 1) - (total - own) / max(len(matrix) - size, 1)) / spread
        strongest = np.argsort(-np.abs(shifts), kind="stable")[:MARKERS]
        found.append([(names[column], round(float(shifts[column]), 2)) for column in strongest])
    return found


def against_classes(
    classes: Sequence[str], used: np.ndarray, labels: np.ndarray, fit: np.ndarray
) -> dict[str, Any] | None:
    """`labels` and `fit` cover the input rows marked in `used`. Rows with an empty class are passed over."""
    texts = np.array(classes, object)[used]
    known = texts != ""
    names = sorted(set(texts[known]))
    if not 2 <= len(names) <= MOST_CLASSES:
        return None
    places = {name: place for place, name in enumerate(names)}
    codes = np.array([places[text] for text in texts[known]])
    labels, fit = labels[known], fit[known]
    return {
        "names": names,
        "counts": contingency(labels, codes)[:, 1:].tolist(),
        "recovery": recovery(labels, codes),
        "fit_recovery": recovery(fit, codes),
        "ari": adjusted_rand(labels, codes),
    }
