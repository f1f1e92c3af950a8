"""The rows from which groups are described."""

from dataclasses import dataclass

import numpy as np

from blindtune.features.extract import Features

RANDOM_ROWS = 10_000
RANDOM_VALUES = 4_000_000
"""Of a wide table, fewer random rows are drawn, so that they hold no more values than this."""
ROWS_OF_EACH_GROUP = 500


@dataclass(frozen=True)
class Sample:
    """Every usable row of a small table. Of a large one, random rows, and more rows of the small groups."""

    rows: np.ndarray
    """Of the input, in order."""
    groups: np.ndarray
    weights: np.ndarray
    """How many rows of its group each stands for."""
    batches: np.ndarray
    is_random: np.ndarray
    """Whether a row was drawn without regard to its group. Those rows need no weights."""

    def unweighted(self, mask: np.ndarray) -> np.ndarray:
        """The places of these rows, less those that were added for small groups and so would count too much."""
        is_even = len(np.unique(self.weights[mask])) < 2
        return np.flatnonzero(mask if is_even or not (mask & self.is_random).any() else mask & self.is_random)


def sample_groups(features: Features, labels: np.ndarray, batches: np.ndarray | None = None) -> Sample:
    import pandas as pd

    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(features.origin >= 0))
    groups = labels[features.origin[shuffled]]
    places_in_group = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    width = features.counts.matrix.nnz / len(features.origin) if features.counts else features.matrix.shape[1]
    is_random = np.arange(len(shuffled)) < min(RANDOM_ROWS, RANDOM_VALUES / max(width, 1))
    taken = np.flatnonzero(is_random | (places_in_group < ROWS_OF_EACH_GROUP))
    taken = taken[np.argsort(shuffled[taken])]
    rows, weights = shuffled[taken], np.bincount(groups + 1) / np.bincount(groups[taken] + 1).clip(1)
    codes = np.zeros(len(rows), int) if batches is None else np.unique(batches[rows], return_inverse=True)[1]
    return Sample(rows, groups[taken], weights[groups[taken] + 1], codes, is_random[taken])
