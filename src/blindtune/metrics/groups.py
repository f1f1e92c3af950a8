"""Measures of groupings. A label of -1 is noise."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

RANDOM_PAIRS = 20_000


def count_groups(labels: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(labels + 1)[1:]))


def contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Counts of each pair of labels, with noise in the first row and column."""
    height, width = int(first.max(initial=-1)) + 2, int(second.max(initial=-1)) + 2
    pairs = (first.astype(np.int64) + 1) * width + second + 1
    return np.bincount(pairs, minlength=height * width).reshape(height, width)


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    """scikit-learn's measure, without the checks that cost it twenty times as much on small inputs."""
    table = contingency(first, second)

    def pairs(counts: np.ndarray) -> int:
        return int((counts * (counts - 1)).sum()) // 2

    both, rows, columns = pairs(table), pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    total = len(first) * (len(first) - 1) // 2
    spread = total * (rows + columns) - 2 * rows * columns
    return 2 * (total * both - rows * columns) / spread if spread else 1.0


def adjusted_rands(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The same for each labeling of `firsts` with each of `seconds`, from one product of sparse matrices."""
    from scipy import sparse

    def members(labelings: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        counts, rows = labelings.max(axis=1) + 2, labelings.shape[1]
        columns = (labelings.T + 1 + np.cumsum(counts) - counts).ravel()
        groups = sparse.csr_array(
            (np.ones(len(columns)), columns, np.arange(rows + 1) * len(counts)), (rows, counts.sum())
        )
        owners = sparse.csr_array(
            (np.ones(counts.sum()), np.arange(counts.sum()), np.append(0, np.cumsum(counts))),
            (len(counts), counts.sum()),
        )
        return groups, owners, owners @ groups.sum(axis=0) ** 2 - rows

    (first, of_first, rows), (second, of_second, columns) = members(firsts), members(seconds)
    count = firsts.shape[1]
    both, total = (of_first @ (first.T.tocsr() @ second).power(2) @ of_second.T).toarray() - count, count * (count - 1)
    spread = total * (rows[:, None] + columns) - 2 * np.outer(rows, columns)
    return np.divide(2 * (total * both - np.outer(rows, columns)), spread, out=np.ones_like(both), where=spread > 0)


def rough_adjusted_rands(labelings: np.ndarray) -> np.ndarray:
    """Of each labeling with each, estimated from random pairs of rows, which is quick for hundreds of labelings."""
    first, second = np.random.default_rng(0).integers(labelings.shape[1], size=(2, RANDOM_PAIRS))
    together = (labelings[:, first] == labelings[:, second])[:, first != second].astype(np.float32)
    both, counts = together @ together.T, together.sum(axis=1, dtype=float)
    by_chance = np.outer(counts, counts) / together.shape[1]
    spread = np.add.outer(counts, counts) / 2 - by_chance
    return np.divide(both - by_chance, spread, out=np.ones_like(spread), where=spread > 0)


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 with the largest first."""
    names = np.argsort(np.argsort(-np.bincount(labels + 1)[1:], kind="stable"))
    return np.append(names, -1)[labels].astype(np.int32)


def recovery(labels: np.ndarray, classes: np.ndarray) -> float:
    """The ARI on the assigned rows, at least 0, times the share of rows assigned."""
    assigned = labels >= 0
    if not assigned.any():
        return 0.0
    return max(0.0, adjusted_rand(labels[assigned], classes[assigned])) * float(assigned.mean())


def vote(ballots: np.ndarray, noise_votes: bool = True) -> np.ndarray:
    """The most common label in each row. A tie goes to the earliest ballot."""
    width = int(ballots.max(initial=-1)) + 2
    cells = np.arange(len(ballots))[:, None] * width + ballots + 1
    support = np.bincount(cells.ravel())[cells] * (noise_votes | (ballots >= 0))
    return ballots[np.arange(len(ballots)), support.argmax(axis=1)]


def modularity(labels: np.ndarray, edges: tuple[np.ndarray, np.ndarray]) -> float:
    """Newman's modularity on an undirected graph whose edges are listed once. Noise is in no group."""
    heads, tails = labels[edges[0]], labels[edges[1]]
    inside = np.count_nonzero((heads == tails) & (heads >= 0))
    degrees = np.bincount(np.concatenate([heads, tails]) + 1)[1:]
    return float(inside / len(heads) - ((degrees / (2 * len(heads))) ** 2).sum())


def undirected_edges(neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of rows of which either is the other's neighbour."""
    own = np.arange(len(neighbours))[:, None]
    codes = np.unique(np.minimum(own, neighbours) * len(neighbours) + np.maximum(own, neighbours))
    return codes // len(neighbours), codes % len(neighbours)


def prediction_scores(labelings: Sequence[np.ndarray], fitted: Sequence[np.ndarray]) -> tuple[float, float]:
    """Agreement and coverage, as means over the ordered pairs of fits.

    Each labeling covers all rows: those marked in `fitted` by the fit, the others by placement. A pair
    compares the rows that one fit placed and the other fitted.
    """
    agreements, coverages = [], []
    for placing, fitting in itertools.permutations(range(len(labelings)), 2):
        rows = fitted[fitting] & ~fitted[placing]
        placed, own = labelings[placing][rows], labelings[fitting][rows]
        both = (placed >= 0) & (own >= 0)
        coverages.append(both.mean() if both.size else 0.0)
        comparable = min(count_groups(placed[both]), count_groups(own[both])) >= 2
        agreements.append(max(0.0, adjusted_rand(placed[both], own[both])) if comparable else 0.0)
    return float(np.mean(agreements)), float(np.mean(coverages))


def majority(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each group, the label that most of its rows have in `other`. A last -1 lets noise index it too."""
    return np.append(contingency(labels, other)[1:].argmax(axis=1) - 1, -1)


def overlaps(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Jaccard's index of each group of `labels` with each of `other`."""
    shared = contingency(labels, other)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / np.maximum(union, 1))[1:, 1:]
