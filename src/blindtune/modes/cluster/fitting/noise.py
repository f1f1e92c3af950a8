"""The setting `noise`: what becomes of the rows that a clusterer leaves in no group."""

from collections.abc import Callable

import numpy as np

from blindtune.metrics.groups import by_size, vote
from blindtune.models.neighbors import Neighbors

NEAREST = 3
"""A row's spacing is its mean distance from this many nearest rows."""
REACH = 1.5
"""A row is far from a group beyond this multiple of the spacing within which 99% of the group's own rows lie."""
CONTRAST = 1.6
"""A dense group's rows lie this many times closer together than those around it. A cloud's own core does not."""
STANDARD_ERRORS = 5
"""And its count is this many standard errors above theirs, which a chance knot among thousands of rows is not."""


def keep_noise(labels: np.ndarray, graph: Neighbors) -> np.ndarray:
    return labels


def place_noise(labels: np.ndarray, graph: Neighbors) -> np.ndarray:
    """Noise rows join their neighbours' group, unless they lie far from it."""
    placed = fill_noise(labels, graph[0])
    return np.where((labels < 0) & (graph[1][:, :NEAREST].mean(axis=1) > reaches(graph[1], placed)[placed]), -1, placed)


def fill_noise(labels: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    labels, waiting = labels.copy(), np.flatnonzero(labels < 0)
    while (reached := (labels[neighbors[waiting]] >= 0).any(axis=1)).any():  # from the groups' edges outward
        labels[waiting[reached]] = vote(labels[neighbors[waiting[reached]]], noise_votes=False)
        waiting = waiting[~reached]
    return labels


def reaches(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each group, and last for noise, the spacing past which a row is far from it."""
    spacing, sizes = distances[:, :NEAREST].mean(axis=1), np.bincount(labels + 1)
    ordered, places = spacing[np.lexsort((spacing, labels))], np.cumsum(sizes) - 1 - np.ceil(sizes / 100).astype(int)
    return np.append(REACH * ordered[places[1:]], np.inf)


def keep_dense_groups(labels: np.ndarray, graph: Neighbors) -> np.ndarray:
    """Only groups that are much denser than the rows around them stay, less their sparse rows."""
    distances = graph[1] + 1e-30
    spacing, kept = distances[:, : distances.shape[1] // 2 + 1].mean(axis=1), np.full_like(labels, -1)
    dimensions = local_dimensions(distances)
    touches = np.zeros((labels.max() + 2, len(labels)), bool)
    touches[labels[graph[0]], np.arange(len(labels))[:, None]] = True
    for group in range(labels.max() + 1):
        members = labels == group
        around = touches[group] & ~members
        inner, outer = np.median(spacing[members]), np.median(spacing[around] if around.sum() > NEAREST else spacing)
        log_ratio = dimensions * np.log(outer / inner)  # of the densities
        deviance = 2 * members.sum() * (log_ratio - 1 + np.exp(-log_ratio))
        if outer >= CONTRAST * inner and deviance >= STANDARD_ERRORS**2:
            kept[members & (spacing < np.sqrt(inner * outer))] = group
    # Ordinary groups are denser than their surroundings too, but not than most of the table.
    stand_out = kept.max() >= 0 and np.median(spacing) >= CONTRAST * np.median(spacing[kept >= 0])
    return by_size(kept) if stand_out else np.full_like(labels, -1)


def local_dimensions(distances: np.ndarray) -> float:
    """Of the sheet or cloud of rows with these distances to their neighbours (Levina and Bickel 2004)."""
    return float(1 / max(np.median(np.log(distances.max(axis=1, keepdims=True) / distances).mean(axis=1)), 0.02))


NOISE: dict[str, Callable[[np.ndarray, Neighbors], np.ndarray]] = {
    "place": place_noise,
    "keep": keep_noise,
    "field": keep_dense_groups,
}
