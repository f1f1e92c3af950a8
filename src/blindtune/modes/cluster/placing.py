"""What becomes of the rows that HDBSCAN calls noise, and of those that it never saw. Every function here is plain."""

import numpy as np

from blindtune.constants import CLUMP_ERRORS, CONTRAST, NEAREST, REACH, VOTERS
from blindtune.metrics.groups import by_size, vote
from blindtune.models.neighbors import neighbors_among


def settle_noise(labels: np.ndarray, graph: tuple[np.ndarray, np.ndarray], noise: str) -> np.ndarray:
    """HDBSCAN's labels under the setting `noise`. `graph` holds each row's nearest others, and their distances."""
    if noise == "keep":
        return labels
    if noise == "field":
        return by_size(_clumps(labels, graph))
    placed = fill_noise(labels, graph[0])
    if labels.min() < 0:
        placed[(labels < 0) & _is_far(graph[1], placed, reaches(graph[1], placed))] = -1
    return placed


def fill_noise(labels: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Noise rows take the label of most of their labelled neighbours, from the edges of the groups outward."""
    labels, waiting = labels.copy(), np.flatnonzero(labels < 0)
    while (reached := (labels[neighbors[waiting]] >= 0).any(axis=1)).any():
        labels[waiting[reached]] = vote(labels[neighbors[waiting[reached]]], noise_votes=False)
        waiting = waiting[~reached]
    return labels


def _clumps(labels: np.ndarray, graph: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Only the groups that are much denser than the rows around them, less their own sparse rows."""
    distances = graph[1] + 1e-30
    spacing, kept = distances[:, : distances.shape[1] // 2 + 1].mean(axis=1), np.full_like(labels, -1)
    dimensions = local_dimensions(graph[1])
    touches = np.zeros((labels.max() + 2, len(labels)), bool)
    touches[labels[graph[0]], np.arange(len(labels))[:, None]] = True
    for group in range(labels.max() + 1):
        own = labels == group
        around = touches[group] & ~own
        inner, outer = np.median(spacing[own]), np.median(spacing[around] if around.sum() > NEAREST else spacing)
        excess = dimensions * np.log(outer / inner)
        if outer >= CONTRAST * inner and 2 * own.sum() * (excess - 1 + np.exp(-excess)) >= CLUMP_ERRORS**2:
            kept[own & (spacing < np.sqrt(inner * outer))] = group
    # Ordinary groups are denser than their surroundings too, but not than most of the table.
    stand_out = kept.max() >= 0 and np.median(spacing) >= CONTRAST * np.median(spacing[kept >= 0])
    return kept if stand_out else np.full_like(labels, -1)


def local_dimensions(distances: np.ndarray) -> float:
    """Of the sheet or cloud that rows with these distances to their neighbours lie in (Levina and Bickel)."""
    return float(1 / max(np.median(np.log((distances[:, -1:] + 1e-30) / (distances + 1e-30)).mean(axis=1)), 0.02))


def reaches(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each group, and last for noise, the spacing past which a row is far from it."""
    spacing, sizes = distances[:, :NEAREST].mean(axis=1), np.bincount(labels + 1)
    ordered, places = spacing[np.lexsort((spacing, labels))], np.cumsum(sizes) - 1 - np.ceil(sizes / 100).astype(int)
    return np.append(REACH * ordered[places[1:]], np.inf)


def _is_far(distances: np.ndarray, labels: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return (distances[:, :NEAREST].mean(axis=1) > reach[labels]) & (distances[:, 0] > 0)


def nearest_known(rows: np.ndarray, known: np.ndarray, metric: str) -> tuple[np.ndarray, np.ndarray]:
    indices, distances = neighbors_among(rows, known, VOTERS, metric)
    distances[(rows == known[indices[:, 0]]).all(axis=1), 0] = 0  # rounding can leave a twin a little way off
    return indices, distances


def place(
    nearest: tuple[np.ndarray, np.ndarray], labels: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A vote of the nearest known rows, the nearer the stronger, so that a known row keeps its label.

    Gives each row's label, and each of its voters' share of the vote.
    """
    indices, distances = nearest
    spans = distances.astype(np.float64) + 1e-30
    weights, ballots = (spans[:, :1] / spans) ** 2, labels[indices]
    support = np.column_stack([((ballots == own[:, None]) * weights).sum(axis=1) for own in ballots.T])
    placed = ballots[np.arange(len(ballots)), support.argmax(axis=1)]
    placed[_is_far(distances, placed, reach)] = -1
    return placed, weights / weights.sum(axis=1, keepdims=True)
