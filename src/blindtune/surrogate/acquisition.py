"""How much is to be gained by running each candidate next. An `Acquisition` gives its logarithm."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from blindtune.surrogate.process import Process

Acquisition = Callable[[np.ndarray], np.ndarray]
DIRECTIONS = 64
SOFTNESS = 0.25
"""A gain fades out over this many standard deviations of the scores, so that it can be weighed against a risk."""


def expected_excess(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The mean of max(0, x) for a normal x."""
    deviation = deviation.clip(1e-9)
    lead = mean / deviation
    return deviation * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi))


def upper_bound(score: Process, usable: np.ndarray, optimism: float) -> Acquisition:
    """How far a candidate's upper confidence bound passes the best estimate among the `usable` positions.

    This is GP-UCB (Srinivas et al. 2010). Expected improvement does worse under noise: it keeps returning to one point.
    """
    best = score.predict(usable)[0].max()

    def gain(positions: np.ndarray) -> np.ndarray:
        mean, deviation = score.predict(positions)
        return np.log(np.logaddexp(0, ((mean + optimism * deviation - best) / SOFTNESS).clip(-700)))

    return gain


def hypervolume_improvement(
    metrics: Sequence[Process], usable: np.ndarray, optimism: float, random: np.random.Generator
) -> Acquisition:
    """The volume that a hopeful estimate of a candidate adds behind the estimated front.

    It is summed along random rays from a reference point, which serves any number of metrics (Golovin and Zhang 2020,
    Random Hypervolume Scalarizations).
    """

    def estimates(positions: np.ndarray, hope: float) -> np.ndarray:
        predictions = ((metric.scale, *metric.predict(positions)) for metric in metrics)
        return np.column_stack([scale.backward(mean + hope * deviation) for scale, mean, deviation in predictions])

    known = estimates(usable, 0)
    span = np.maximum(np.ptp(known, axis=0), [metric.scale.width for metric in metrics])
    worst_on_front = known[known.argmax(axis=0)].min(axis=0)
    reference = np.maximum(worst_on_front - span / 4, known.min(axis=0) - span / 10)
    rays = np.abs(random.normal(size=(DIRECTIONS, len(metrics))))
    rays *= (known.max(axis=0) - reference) / np.linalg.norm(rays, axis=1, keepdims=True)

    def reach(values: np.ndarray) -> np.ndarray:
        return ((values - reference)[:, None] / rays).min(axis=2).clip(0)

    front = reach(known).max(axis=0)

    def gain(positions: np.ndarray) -> np.ndarray:
        beyond = reach(estimates(positions, optimism)) ** len(metrics) - front ** len(metrics)
        # Where nothing passes the front, what comes nearest still ranks first.
        return np.log(beyond.clip(0).mean(axis=1) + 1e-9 * np.exp(beyond.max(axis=1).clip(-50, 0)))

    return gain
