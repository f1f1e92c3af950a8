"""Which columns the groups depend on, and how much each column counted in the distances."""

import numpy as np
from threadpoolctl import threadpool_limits

from blindtune.features.columns import Columns
from blindtune.features.describing.contrasts import sums_by
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.models.preprocess import fit_preparation, prepared

MOST_COLUMNS = 200
"""Among more, as with genes or pixels, no few columns carry the groups."""
MEASURED_ROWS = 500


class Influence(Value):
    column: str
    share: float
    """Of the spread between the groups."""
    weight: float
    """The spread that it gives the prepared rows, where that of the median measure is 1."""


def influences(features: Features, labels: np.ndarray, fitted: np.ndarray, preparation: str) -> list[Influence]:
    """For an ordinary table's columns, the largest share first.

    `labels` are of the rows of `features.matrix`, and the named `preparation` is fitted on the `fitted` ones.
    Each column varies in turn while the others stay at their means, which shows its part under any preparation.
    """
    coding = features.encoder.coding
    is_ordinary = features.kind == "measures" and len(features.names) <= MOST_COLUMNS
    if not (is_ordinary and isinstance(coding, Columns)) or len(np.unique(labels)) < 2:
        return []
    rows = np.random.default_rng(0).permutation(len(labels))[:MEASURED_ROWS]
    matrix, groups = features.matrix[rows], np.unique(labels[rows], return_inverse=True)[1]
    between, spreads = np.zeros((2, len(coding.columns)))
    with threadpool_limits(1):
        pipeline = fit_preparation(preparation, features.matrix[fitted], features.n_measures)
        for number in range(len(coding.columns)):
            alone = np.where(np.equal(coding.blocks, number), matrix, matrix.mean(axis=0))
            points = prepared(pipeline, alone).astype(np.float64)
            points -= points.mean(axis=0)
            between[number] = (sums_by(groups, np.bincount(groups)[groups] ** -0.5, points) ** 2).sum()
            spreads[number] = np.linalg.norm(points)
    usual = np.median(spreads[coding.blocks[: features.n_measures or None]]) or 1
    return [
        Influence(
            column=coding.columns[number].name,
            share=round(between[number] / (between.sum() or 1), 3),
            weight=round(spreads[number] / usual, 2),
        )
        for number in np.argsort(-between, kind="stable")
    ]
