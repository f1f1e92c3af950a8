"""Giving rows the group of their nearest fitted rows."""

import numpy as np

from blindtune.models.neighbors import Neighbors, neighbors_among
from blindtune.modes.cluster.fitting.noise import NEAREST

VOTERS = 10
"""They are weighted by their distance, so more would add nothing."""


def nearest_voters(points: np.ndarray, fitted: np.ndarray, metric: str) -> Neighbors:
    indices, distances = neighbors_among(points, fitted, VOTERS, metric)
    distances[(points == fitted[indices[:, 0]]).all(axis=1), 0] = 0  # rounding can leave a twin a little way off
    return indices, distances


def voter_distances(points: np.ndarray, known: np.ndarray, metric: str) -> np.ndarray:
    """Of each voter from its nearest others. Those of the first voters are `known` from their fit."""
    if len(points) == len(known):
        return known
    further = neighbors_among(points[len(known) :], points, NEAREST + 1, metric)[1][:, 1:]
    return np.vstack([known[:, :NEAREST], further[:, : known.shape[1]]])


def weighted_vote(voters: Neighbors, labels: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearer a voter the stronger, so that a fitted row keeps its label. A row beyond its group's reach is noise.

    Gives each row's label, and each of its voters' share of the vote.
    """
    indices, distances = voters
    spans = distances.astype(np.float64) + 1e-30
    weights, ballots = (spans[:, :1] / spans) ** 2, labels[indices]
    support = np.column_stack([((ballots == ballot[:, None]) * weights).sum(axis=1) for ballot in ballots.T])
    placed = ballots[np.arange(len(ballots)), support.argmax(axis=1)]
    placed[(distances[:, :NEAREST].mean(axis=1) > reach[placed]) & (distances[:, 0] > 0)] = -1
    return placed, weights / weights.sum(axis=1, keepdims=True)
