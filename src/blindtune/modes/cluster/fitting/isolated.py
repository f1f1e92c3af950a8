"""Small groups that lie apart from all other rows. A map blurs them, and a sample may hardly hold them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from blindtune.models.neighbors import nearest_others, neighbors_among
from blindtune.models.preprocess import prepared
from blindtune.modes.cluster.fitting.noise import REACH

FEWEST_ROWS = 15
FARTHEST_ROWS = 2_000
"""Of the rows outside the sample, those farthest from it are searched beside it."""
LANDMARKS = 1_000
"""The sampled rows from which that is measured. The fifth nearest counts, so that a few of the group's own do not."""
MOAT = 1.5
"""Its outer edge, in radii of the set."""
WHOLE = 0.85
"""With this share of its group inside that edge, a set is just the group's core. In many columns, cores are closed."""
STOCK_REPEATS = 5
EMBEDDING_WIDTH = 64
KEPT_ROWS = 200
"""The most rows of an isolated group that join the fitted rows, to vote on others."""


def isolated_groups(
    matrix: np.ndarray, counts: np.ndarray, sampled: np.ndarray, labels: np.ndarray, preparation: Any, metric: str
) -> list[np.ndarray]:
    """The rows of each set that lies apart, and is only a part of the group that it was given.

    A set lies apart if its rows' ten nearest neighbours are all its own, and the table has hardly a row in a moat
    around it. So does one row that is repeated as often as a group has rows, and is far from all others.
    Stock answers among texts are one more set.
    `labels` are those of the `sampled` rows, and `counts` say how often each row of the matrix occurs.
    """
    rows = np.append(sampled, _farthest(matrix, sampled, preparation, metric))
    points = prepared(preparation, matrix[rows])
    neighbors, distances = nearest_others(points, 10, metric)
    found = []
    is_far = distances[:, 0] > REACH * np.quantile(distances[:, 0], 0.99, method="lower")
    repeated = np.flatnonzero(is_far & (counts[rows] >= FEWEST_ROWS))[:, None]
    for members in [*_closed_sets(neighbors), *repeated]:
        centre = points[members].mean(axis=0)
        away = np.linalg.norm(points - centre, axis=1)
        radius = np.quantile(away[members], 0.99, method="higher")  # the largest grows with a set
        host = np.bincount(labels[members[members < len(sampled)]] + 1, minlength=1).argmax()
        if host and np.mean(away[: len(sampled)][labels == host - 1] <= MOAT * radius) >= WHOLE:
            continue
        if len(members) == 1 or _has_moat(centre, radius, matrix, preparation):
            found.append(rows[members])
    stock = np.setdiff1d(rows[_stock_answers(matrix[rows], counts[rows])], np.concatenate([[], *found]))
    return [*found, stock] if counts[stock].sum() >= FEWEST_ROWS else found


def with_isolated(sampled: np.ndarray, labels: np.ndarray, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that vote, which are the sampled ones and then some of each new group; and their labels."""
    rows = np.concatenate([sampled, *(np.setdiff1d(members, sampled)[:KEPT_ROWS] for members in groups)])
    labels = np.pad(labels, (0, len(rows) - len(sampled)), constant_values=-1)
    for number, members in enumerate(groups, labels.max() + 1):
        labels[np.isin(rows, members)] = number
    return rows, labels


def prepared_blocks(preparation: Any, matrix: np.ndarray) -> Iterator[np.ndarray]:
    return (prepared(preparation, block) for block in np.array_split(matrix, 1 + matrix.size // 2_000_000))


def _farthest(matrix: np.ndarray, sampled: np.ndarray, preparation: Any, metric: str) -> np.ndarray:
    others = np.delete(np.arange(len(matrix)), sampled)
    if len(others) <= FARTHEST_ROWS:
        return others
    landmarks = prepared(preparation, matrix[sampled[:: 1 + len(sampled) // (LANDMARKS + 1)]])
    away = [neighbors_among(block, landmarks, 5, metric)[1][:, -1] for block in prepared_blocks(preparation, matrix)]
    return others[np.argsort(-np.concatenate(away)[others], kind="stable")[:FARTHEST_ROWS]]


def _stock_answers(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Among embeddings, texts such as "No comment": often repeated, with few others near; and their other spellings.

    In so many dimensions no row is several times as far from its neighbours as the others are, so the rank counts.
    """
    lengths, is_repeated = np.linalg.norm(vectors, axis=1), counts >= STOCK_REPEATS * np.median(counts)
    if vectors.shape[1] < EMBEDDING_WIDTH or not np.allclose(lengths, lengths[0], 1e-3) or not is_repeated.any():
        return np.zeros(len(vectors), bool)
    neighbors, distances = nearest_others(vectors, FEWEST_ROWS)
    is_remote = distances[:, -1] > np.quantile(distances[:, -1], 0.9)
    is_stock = is_remote & is_repeated
    is_spelling = is_stock[neighbors] & (distances < 0.75 * distances[:, -1:])
    return is_stock | (is_remote & is_spelling.any(axis=1))


def _closed_sets(neighbors: np.ndarray) -> list[np.ndarray]:
    """The strongly connected components that no neighbour leads out of. Stray rows may point into them."""
    from scipy import sparse

    count, width = neighbors.shape
    links = sparse.csr_array((np.ones(neighbors.size), neighbors.ravel(), np.arange(count + 1) * width), (count, count))
    parts = sparse.csgraph.connected_components(links, connection="strong")[1]
    is_open = np.bincount(parts, (parts[neighbors] != parts[:, None]).any(axis=1)) > 0
    return [np.flatnonzero(parts == part) for part in np.flatnonzero(~is_open & (np.bincount(parts) >= FEWEST_ROWS))]


def _has_moat(centre: np.ndarray, radius: float, matrix: np.ndarray, preparation: Any) -> bool:
    """The farthest rows of one cloud are also each other's neighbours, but the cloud's other rows lie right beside."""
    away = np.concatenate([np.linalg.norm(block - centre, axis=1) for block in prepared_blocks(preparation, matrix)])
    inside = np.sum(away <= radius)
    return bool(np.sum(away <= MOAT * radius) <= 1.1 * inside and 2 * inside < len(matrix))
