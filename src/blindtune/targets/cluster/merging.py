"""Joining groups that a map drew apart but the columns do not separate.

UMAP tears a long or wide cloud into pieces, and the score rewards that. Two pieces of one cloud have no
valley of density between them in the columns; two real groups do.
"""

from dataclasses import dataclass

import numpy as np

from blindtune.seeds import derive_seed
from blindtune.targets.cluster.consensus import by_size, one_hot
from blindtune.targets.cluster.copies import FEW_VALUES

TOUCHING = 0.005
"""Groups that share less of their neighbour links than this are apart, whatever a projection shows."""
SHALLOW = 0.8
"""A valley whose floor is above this share of the lower peak is none."""
SURE = 3.0
"""A valley under this many standard errors deep does not part groups that are small."""
SMALL = 0.4
"""The share of all rows under which a pair of groups is small."""
SHRINKAGE = 0.2
BANDWIDTH = 0.12
"""As a share of the distance between the two groups' centres."""
MOST_AXES = 64


@dataclass(frozen=True)
class Valley:
    floor: float
    """The lowest density between two groups, as a share of the lower peak."""
    errors: float
    """Its depth in standard errors."""


def merge(
    labels: np.ndarray, matrix: np.ndarray, neighbours: np.ndarray, seed: int
) -> tuple[np.ndarray, list[list[float]]]:
    """Walk up a tree of the groups, most linked first, and join siblings. Two groups always remain.

    Only siblings may join. Joining any two neighbours would let a chain of shallow valleys swallow the table.
    """
    labels = by_size(labels)
    count = int(labels.max()) + 1
    if count < 2:
        return labels, []
    points = _few_axes(matrix, labels)
    links = _links(labels, neighbours)
    volumes, open_nodes = links.sum(axis=1), np.ones(count, bool)
    joinable, remaining, kept = np.ones(count, bool), count, []
    smooth = _few_axes(_without_steps(matrix, seed), labels)
    branch = labels.copy()
    for _ in range(count - 1):
        strength = np.where(np.outer(open_nodes, open_nodes), links / np.outer(volumes, volumes), -1)
        np.fill_diagonal(strength, -1)
        a, b = np.unravel_index(strength.argmax(), strength.shape)
        first, second = branch == a, branch == b
        shared = links[a, b] / min(volumes[a], volumes[b])
        joinable[a] = (
            joinable[a] and joinable[b] and remaining > 2 and shared > TOUCHING
            and _is_one(valley(points, first, second), (first | second).mean())
        )  # fmt: skip
        if joinable[a]:
            labels[second], remaining = a, remaining - 1
        else:
            found = valley(smooth, first, second)
            kept.append([found.floor, found.errors, float(shared), int(first.sum()), int(second.sum())])
        branch[second], open_nodes[b] = a, False
        volumes[a] += volumes[b]
        links[a] += links[b]
        links[:, a] += links[:, b]
    return by_size(labels), kept


def valley(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> Valley:
    """The density along the line that best tells two groups apart (a shrunk linear discriminant)."""
    start = points[first].mean(axis=0)
    step = points[second].mean(axis=0) - start
    scatter = np.vstack([points[first] - start, points[second] - start - step])
    covariance = scatter.T @ scatter / len(scatter)
    ridge = SHRINKAGE * np.trace(covariance) / len(step) + 1e-12 * (step @ step) + 1e-300
    axis = np.linalg.solve((1 - SHRINKAGE) * covariance + ridge * np.eye(len(step)), step)
    along = (points - start) @ axis / max(step @ axis, 1e-300)
    # Other rows that lie near the line count too, or a group in between would pass for a valley.
    aside = np.linalg.norm(points - start - np.outer(along, step), axis=1)
    counted = first | second | (aside <= np.median(aside[first | second]))
    density = np.exp(-0.5 * ((along[counted, None] - np.linspace(-0.25, 1.25, 31)) / BANDWIDTH) ** 2).sum(axis=0)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]) + 1e-9
    low = (density / peaks).argmin()
    return Valley(float(density[low] / peaks[low]), float((peaks - density)[low] / np.sqrt((peaks + density)[low])))


def _is_one(found: Valley, share: float) -> bool:
    return found.floor > SHALLOW or (found.errors < SURE and share < SMALL)


def _links(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    members = one_hot(labels)
    counts = sum((members.T @ members[column]).toarray().astype(np.float64) for column in neighbours.T)
    return counts + np.transpose(counts) + 1e-9


def _without_steps(matrix: np.ndarray, seed: int) -> np.ndarray:
    """Ratings and flags spread evenly over their steps, since the empty space between two steps is no valley."""
    rng, smooth = np.random.default_rng(derive_seed(seed, "steps")), matrix.copy()
    for column in smooth.T:
        if 1 < len(values := np.unique(column)) <= FEW_VALUES:
            column += np.median(np.diff(values)) * rng.uniform(-0.5, 0.5, len(column))
    return smooth


def _few_axes(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A wide table on its leading principal axes and those through the groups' centres."""
    from sklearn.utils.extmath import randomized_svd

    centred = matrix - matrix.mean(axis=0)
    if matrix.shape[1] <= MOST_AXES:
        return centred.astype(np.float64)
    leading = randomized_svd(centred, min(MOST_AXES, len(matrix) // 4), random_state=0)[2]
    return (centred @ np.linalg.qr(np.vstack([leading, one_hot(labels).T @ centred]).T)[0]).astype(np.float64)
