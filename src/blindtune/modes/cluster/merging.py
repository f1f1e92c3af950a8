"""Joining groups that a map drew apart but the columns do not separate.

UMAP tears a long or wide cloud into pieces, and the score rewards that. Two pieces of one cloud have no
valley of density between them in the columns; two real groups do.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blindtune.modes.cluster import valleys
from blindtune.modes.cluster.consensus import by_size, one_hot

TOUCHING = 0.005
"""Groups that share less of their neighbour links than this are apart, whatever a projection shows."""
SHALLOW = 0.8
"""A valley whose floor is above this share of the lower peak is none."""
SURE = 3.0
"""A valley under this many standard errors deep does not part groups that are small."""
SMALL = 0.4
"""The share of all rows under which a pair of groups is small."""
MOST_AXES = 64
ISLAND_ROWS = 30
ISLAND_LINKS = 6
"""Two sets of `ISLAND_ROWS` or more, with fewer links than this between them, have empty space between them."""


@dataclass(frozen=True)
class Fork:
    """Two branches of the tree of groups, each named by its first group."""

    names: tuple[int, int]
    first: np.ndarray
    second: np.ndarray
    links: float
    shared: float
    """Those links, as a share of the smaller branch's."""


def merge(labels: np.ndarray, matrix: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Walk up the tree of the groups, and join siblings. Two groups always remain.

    Only siblings may join. Joining any two neighbours would let a chain of shallow valleys swallow the table.
    """
    labels = by_size(labels)
    remaining = int(labels.max()) + 1
    if remaining <= 2:
        return labels
    points, joinable = few_axes(matrix, labels), np.ones(remaining, bool)
    for fork in _forks(labels, neighbours):
        a, b = fork.names
        joinable[a] = joinable[a] and joinable[b] and remaining > 2 and _is_one(fork, points)
        if joinable[a]:
            labels[fork.second], remaining = a, remaining - 1
    return by_size(labels)


def separation(labels: np.ndarray, points: np.ndarray, neighbours: np.ndarray, continuous: bool) -> tuple[float, float]:
    """Over all forks of the tree: the greatest depth of a valley, and the most standard errors of one."""
    depth = errors = 0.0
    for fork in _forks(labels, neighbours):
        smaller = min(fork.first.sum(), fork.second.sum())
        if smaller >= valleys.FOLDS:
            found = valleys.held_out(points, fork.first, fork.second)
            # No straight line parts two interlocked moons, or two rings.
            islands = continuous and smaller >= ISLAND_ROWS and fork.links < ISLAND_LINKS
            depth, errors = max(depth, found.depth, float(islands)), max(errors, found.errors)
    return depth, errors


def _forks(labels: np.ndarray, neighbours: np.ndarray) -> Iterator[Fork]:
    """From the leaves up, the most strongly linked pair first."""
    members, branch = one_hot(labels), labels.copy()
    counts = sum((members.T @ members[column]).toarray().astype(np.float64) for column in neighbours.T)
    links = counts + np.transpose(counts) + 1e-9
    volumes, open_nodes = links.sum(axis=1), np.ones(len(links), bool)
    for _ in range(len(links) - 1):
        strength = np.where(np.outer(open_nodes, open_nodes), links / np.outer(volumes, volumes), -1)
        np.fill_diagonal(strength, -1)
        a, b = divmod(int(strength.argmax()), len(links))
        yield Fork((a, b), branch == a, branch == b, links[a, b], links[a, b] / min(volumes[a], volumes[b]))
        branch[branch == b], open_nodes[b] = a, False
        volumes[a] += volumes[b]
        links[a] += links[b]
        links[:, a] += links[:, b]


def _is_one(fork: Fork, points: np.ndarray) -> bool:
    if fork.shared <= TOUCHING:
        return False
    found = valleys.between(points, fork.first, fork.second)
    return found.floor > SHALLOW or (found.errors < SURE and (fork.first | fork.second).mean() < SMALL)


def few_axes(matrix: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """A wide table on its leading principal axes and, given labels, those through the groups' centres."""
    from sklearn.utils.extmath import randomized_svd

    centred = matrix - matrix.mean(axis=0)
    if matrix.shape[1] <= MOST_AXES:
        return centred.astype(np.float64)
    axes = randomized_svd(centred, min(MOST_AXES, len(matrix) // 4), random_state=0)[2]
    if labels is not None:
        axes = np.linalg.qr(np.vstack([axes, one_hot(labels).T @ centred]).T)[0].T
    return (centred @ axes.T).astype(np.float64)
