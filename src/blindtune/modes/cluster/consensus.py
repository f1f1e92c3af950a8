"""One grouping from many, so that the result does not hang on one fit's luck."""

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from blindtune.metrics.groups import vote
from blindtune.seeds import derive_seed

LINKED_ROWS = 2_000
"""The most rows that are linked pair by pair. The rest join the group whose labels they share most."""
APART = 0.4
"""Two sets of rows are two groups when more than this share of the labelings parts them."""


def fill_noise(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Noise rows take the label of most of their labelled neighbours, from the edges of the groups outward."""
    labels = labels.copy()
    while len(reached := np.flatnonzero((labels < 0) & (labels[neighbours] >= 0).any(axis=1))):
        labels[reached] = vote(labels[neighbours[reached]], noise_votes=False)
    return labels


def agree(labelings: np.ndarray, smallest: int, seed: int) -> np.ndarray:
    """Average linkage on how often two rows share a group. Groups under `smallest` rows join others."""
    members = sparse.hstack([one_hot(labels) for labels in labelings], format="csr")
    rows = members.shape[0]
    linked = np.random.default_rng(derive_seed(seed, "consensus")).permutation(rows)[:LINKED_ROWS]
    apart = 1 - (members[linked] @ members[linked].T).toarray() / len(labelings)
    tree = hierarchy.linkage(squareform(apart, checks=False), "average")
    cores = hierarchy.fcluster(tree, APART, "distance")
    cores[np.bincount(cores)[cores] < max(smallest * len(linked) / rows, 2)] = -1
    if (cores < 0).all():
        return np.full(rows, -1, np.int32)
    weights = one_hot(by_size(cores))
    profiles = (weights.T @ members[linked]).toarray() / weights.sum(axis=0)[:, None]
    support = members @ profiles.T
    return by_size(np.where(support.max(axis=1) > 0, support.argmax(axis=1), -1))


def one_hot(labels: np.ndarray) -> sparse.csr_array:
    rows = np.flatnonzero(labels >= 0)
    shape = len(labels), max(int(labels.max()), 0) + 1
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, labels[rows])), shape)


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 with the largest first."""
    names = np.argsort(np.argsort(-np.bincount(labels + 1)[1:], kind="stable"))
    return np.append(names, -1)[labels].astype(np.int32)
