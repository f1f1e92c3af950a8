"""Placing rows into groups that were found without them."""

from dataclasses import dataclass

import numpy as np

from blindtune.models.neighbors import neighbours_among

VOTERS = 10
NEAREST = 3
"""A row's distance from a group is its mean distance from this many nearest rows."""
REACH = 1.5
"""A row is far beyond this multiple of the distance within which 99% of a group's own rows lie."""


@dataclass(frozen=True)
class Groups:
    """The groups of the searched sample."""

    labels: np.ndarray
    confidence: np.ndarray
    reach: np.ndarray


def reaches(distances: np.ndarray, labels: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """For each group, and last for noise, the distance past which a row is far from it."""
    spacing = distances[:, :NEAREST].mean(axis=1)
    members = [(labels == group) & trusted for group in range(labels.max() + 1)]
    return np.array([REACH * np.quantile(spacing[own], 0.99) if own.any() else np.inf for own in members] + [np.inf])


def is_far(distances: np.ndarray, labels: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return (distances[:, :NEAREST].mean(axis=1) > reach[labels]) & (distances[:, 0] > 0)


def place(rows: np.ndarray, known: np.ndarray, groups: Groups, metric: str) -> dict[str, np.ndarray]:
    """A vote of the nearest known rows, the nearer the stronger, so that a known row keeps its label."""
    indices, distances = neighbours_among(rows, known, VOTERS, metric)
    distances[(rows == known[indices[:, 0]]).all(axis=1), 0] = 0  # rounding can leave a twin a little way off
    spans = distances.astype(np.float64) + 1e-30
    weights, ballots = (spans[:, :1] / spans) ** 2, groups.labels[indices]
    same = ballots[:, :, None] == ballots[:, None, :]
    labels = ballots[np.arange(len(rows)), (same * weights[:, None, :]).sum(axis=2).argmax(axis=1)]
    labels[is_far(distances, labels, groups.reach)] = -1
    backing = weights * (ballots == labels[:, None]) * groups.confidence[indices]
    return {"labels": labels, "confidence": (backing.sum(axis=1) / weights.sum(axis=1)).astype(np.float32)}
