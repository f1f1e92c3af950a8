"""How groups differ from the rows around them, in the mean of every variable."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blindtune.features.describing.sampling import Sample

LEAST_OVERLAP = 5
"""With fewer rows than about this beside it in its batches, a group cannot be compared within them."""


@dataclass(frozen=True)
class Contrast:
    """One group against other rows. But for the rows of the sample, each array has a value for every variable."""

    inside: np.ndarray
    fair_rows: tuple[np.ndarray, np.ndarray]
    """Places of rows inside and outside that need no weights, as for a median."""
    shift: np.ndarray
    """The difference between the means, within batches."""
    spread: np.ndarray
    """The standard deviation of both sides together, within batches."""
    pooled_spread: np.ndarray
    """The root of the mean of the two sides' variances."""
    mean: np.ndarray
    """In the group."""
    share: np.ndarray
    """Of the group's rows, where the variable is above 0."""
    other_share: np.ndarray
    follows_batch: bool


def sums_by(codes: np.ndarray, weights: np.ndarray, values: Any) -> np.ndarray:
    """The weighted sum of the rows of each code. `values` is dense or sparse."""
    from scipy import sparse

    sums = sparse.csr_array((weights, (codes, np.arange(len(codes))))) @ values
    return sums.toarray() if sparse.issparse(sums) else sums


def against_the_rest(values: Any, sample: Sample) -> dict[int, Contrast]:
    """For each group that has rows. Noise is among the rest."""
    return _contrasts(values, sample, np.ones(len(sample.rows), bool))


def against_group(values: Any, sample: Sample, group: int, other: int) -> Contrast:
    compared = np.isin(sample.groups, [group, other])
    return _contrasts(values[compared], sample, compared)[group]


def _contrasts(values: Any, sample: Sample, compared: np.ndarray) -> dict[int, Contrast]:
    """Each group against the other `compared` rows, whose values are given.

    The shift is the group's coefficient in a regression that gives each batch a mean of its own. That is the mean of
    the differences within batches, each weighted by its precision, and for one batch the plain difference.
    """
    numbers, groups = np.unique(sample.groups[compared], return_inverse=True)
    batches, weights = np.unique(sample.batches[compared], return_inverse=True)[1], sample.weights[compared]
    sizes = np.zeros((len(numbers), batches.max() + 1))
    np.add.at(sizes, (groups, batches), weights)
    moments = np.stack([sums_by(groups, weights, power) for power in (values, values**2, values > 0)], axis=1)
    totals, batch_sizes = moments.sum(axis=0), sizes.sum(axis=0)
    batch_means = sums_by(batches, weights, values) / batch_sizes[:, None]
    spread = np.sqrt(np.abs(totals[1] - batch_sizes @ batch_means**2) / sizes.sum())

    contrasts = {}
    for group, size_by_batch, sums in zip(numbers.tolist(), sizes, moments, strict=True):
        size, rest = size_by_batch.sum(), max(sizes.sum() - size_by_batch.sum(), 0)
        (mean, square, share), (other_mean, other_square, other_share) = sums / size, (totals - sums) / max(rest, 1)
        overlap = size_by_batch @ (1 - size_by_batch / batch_sizes)
        follows_batch = bool(overlap < min(LEAST_OVERLAP, size * rest / sizes.sum() / 2))
        if len(numbers) == 1:
            shift = np.zeros_like(mean)
        else:
            shift = mean - other_mean if follows_batch else (sums[0] - size_by_batch @ batch_means) / overlap
        pooled = np.sqrt(np.abs(square - mean**2 + other_square - other_mean**2) / 2)
        inside = sample.groups == group
        fair = sample.unweighted(inside), sample.unweighted(compared & ~inside)
        contrasts[group] = Contrast(inside, fair, shift, spread, pooled, mean, share, other_share, follows_batch)
    return {group: contrast for group, contrast in contrasts.items() if group >= 0}
