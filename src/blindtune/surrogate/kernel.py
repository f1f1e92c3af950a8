"""How alike two runs of a program are expected to be."""

from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

VARIANCES = {
    "joint": (0.5, 1.0),
    "additive": (1.0, 1.0),
    "rough": (0.005, 1.5),
    "part": (0.01, 3.0),
    "noise": (0.05, 3.0),
}
"""The prior of each term's variance, for standardised values: its median, and the deviation of its logarithm."""
LENGTH = (0.4, 0.8)
"""The same for the length scales, in the unit cube. Without a prior, a few dozen noisy runs leave them wild."""
BOUNDS = (1e-6, 1e2)
NO_PART = -1.0
CATEGORY = 0.5
"""How far apart two categories lie."""
STRETCH = 1.5
"""The joint term varies this much more slowly than the additive one."""


class RunKernel(Kernel):  # type: ignore[misc]
    """A row is a position in the cube, followed by the number of the fold or seed that it ran on. The terms are:

    - joint: a Matérn 5/2 kernel with a length scale for each setting;
    - additive: the mean of one Gaussian kernel for each setting (Duvenaud et al. 2011, Additive Gaussian Processes).
      Settings often act nearly independently, and then every run teaches about each of them;
    - rough: what is true of one point and not of its neighbours, as at a cliff;
    - part: what a fold or a seed adds to every setting alike;
    - noise: the luck of one run.

    It is one class because scikit-learn's own kernels cannot compare categories, or look at some columns only.
    """

    def __init__(self, is_category: np.ndarray, logs: np.ndarray) -> None:
        self.is_category, self.logs = is_category, logs

    @staticmethod
    def prior(n_settings: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each entry of `theta`."""
        medians, deviations = np.array([*[LENGTH] * n_settings, *VARIANCES.values()]).T
        return np.log(medians), deviations

    @property
    def theta(self) -> np.ndarray:
        return self.logs

    @theta.setter
    def theta(self, logs: np.ndarray) -> None:
        self.logs = logs

    @property
    def bounds(self) -> np.ndarray:
        return np.log([BOUNDS] * len(self.logs))

    @property
    def lengths(self) -> np.ndarray:
        return np.exp(self.logs[: -len(VARIANCES)])

    def is_stationary(self) -> bool:
        return True

    def diag(self, rows: np.ndarray) -> np.ndarray:
        """Of a setting's true value, which no part and no luck moves."""
        return np.full(len(rows), np.exp(self.logs[-len(VARIANCES) : -2]).sum())

    def __call__(self, rows: np.ndarray, others: np.ndarray | None = None, eval_gradient: bool = False) -> Any:
        with_itself, others = others is None, rows if others is None else others
        joint, additive, rough, part, noise = np.exp(self.logs[-len(VARIANCES) :])
        squares = rows.T[:-1, :, None] - others.T[:-1, None, :]
        squares[self.is_category] = CATEGORY * (np.abs(squares[self.is_category]) > 0)
        squares *= squares / self.lengths[:, None, None] ** 2
        distance, singly = np.sqrt(5 * squares.sum(axis=0)) / STRETCH, np.exp(-squares / 2)
        decay = joint * np.exp(-distance)
        terms = [
            decay * (1 + distance + distance**2 / 3),
            additive * singly.mean(axis=0),
            rough * (distance == 0),
            part * ((rows[:, -1:] == others[:, -1]) & (others[:, -1] != NO_PART)),
            noise * np.eye(*distance.shape) * with_itself,
        ]
        if not eval_gradient:
            return sum(terms)
        by_length = squares * (5 / 3 * decay * (1 + distance) / STRETCH**2 + additive / len(squares) * singly)
        return sum(terms), np.concatenate([by_length, terms]).transpose(1, 2, 0)
