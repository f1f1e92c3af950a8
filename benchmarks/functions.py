"""Losses with a known best value, for measuring how near a search comes. Lower is better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from simulated import noise

from blindtune.config.loader import parse_space

NOISE = 0.25
"""A run's standard deviation, as a share of the loss's over the whole space."""


def real(low, high, **more):
    return {"type": "float", "low": low, "high": high} | more


def whole(low, high, **more):
    return {"type": "int", "low": low, "high": high} | more


def choice(*choices):
    return {"type": "categorical", "choices": list(choices)}


def box(count, low, high):
    return {f"x{n}": real(low, high) for n in range(count)}


@dataclass
class Problem:
    loss: Callable
    parameters: dict
    least: float = 0.0

    @cached_property
    def space(self):
        return parse_space({"parameters": self.parameters}, self.loss.__name__)

    @cached_property
    def typical(self):
        """The losses of random settings."""
        units = np.random.default_rng(0).random((2000, len(self.parameters)))
        return np.array([self.loss(**self.space.at(row)) for row in units])

    def run(self, params, seed):
        spread = self.typical.std(axis=0)
        return self.loss(**params) + NOISE * spread * noise(sorted(params.items()), seed, size=spread.shape)

    def regret(self, params):
        """0 at the optimum, and 1 for a median setting."""
        return (self.loss(**params) - self.least) / (np.median(self.typical) - self.least)


def vector(settings):
    return np.array([settings[f"x{n}"] for n in range(len(settings))])


# The method was developed on these.


def branin(x0, x1):
    return (x1 - 5.1 * x0**2 / (4 * np.pi**2) + 5 * x0 / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x0) + 10


HARTMANN_WIDTHS = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(**settings):
    return -np.exp(-(HARTMANN_WIDTHS * (vector(settings) - HARTMANN_CENTRES) ** 2).sum(axis=1)) @ [1, 1.2, 3, 3.2]


def rosenbrock(**settings):
    x = vector(settings)
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def ellipsoid(**settings):
    return (np.geomspace(1, 0.1, 10) * (vector(settings) - np.arange(10) * 0.37 % 0.7 - 0.15) ** 2).sum()


def ackley(**settings):
    x = vector(settings)
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean())) - np.exp(np.cos(2 * np.pi * x).mean())


def training(rate, layers, optimiser, dropout, momentum=0.0):
    """The best rate depends on the optimiser, and a little above it the training diverges."""
    best_rate, handicap = {"sgd": (-1.5, 0.0), "adam": (-3.2, 0.15), "rmsprop": (-3.0, 0.3)}[optimiser]
    off = np.log10(rate) - best_rate
    if off > 0.7:
        return 2.5
    slow = (momentum - 0.85) ** 2 if optimiser == "sgd" else 0
    return handicap + 0.2 * off**2 + 0.02 * (layers - 6) ** 2 + 2 * (dropout - 0.15) ** 2 + slow


def ledge(**settings):
    """It falls towards an edge, and leaps up beyond it."""
    x = vector(settings)
    return 1.5 if x[0] + x[1] > 1.3 else 1.3 - x[0] - x[1] + (x[0] - x[1] - 0.2) ** 2 + (x[2] - 0.25) ** 2


TRAINING = {
    "rate": real(1e-5, 1, log=True),
    "layers": whole(1, 8),
    "optimiser": choice("adam", "rmsprop", "sgd"),
    "dropout": real(0, 0.6),
    "momentum": real(0, 0.99, depends_on="optimiser", enabled_values=["sgd"]),
}
DEVELOPMENT = [
    Problem(branin, {"x0": real(-5, 10), "x1": real(0, 15)}, 0.397887),
    Problem(hartmann, box(6, 0, 1), -3.32237),
    Problem(rosenbrock, box(4, -2, 2)),
    Problem(ellipsoid, box(10, 0, 1)),
    Problem(ackley, box(5, -4, 10)),
    Problem(training, TRAINING),
    Problem(ledge, box(4, 0, 1)),
]


# These were never run until the method was fixed.


def goldstein_price(x0, x1):
    """On a logarithmic scale."""
    first = 1 + (x0 + x1 + 1) ** 2 * (19 - 14 * x0 + 3 * x0**2 - 14 * x1 + 6 * x0 * x1 + 3 * x1**2)
    second = 30 + (2 * x0 - 3 * x1) ** 2 * (18 - 32 * x0 + 12 * x0**2 + 48 * x1 - 36 * x0 * x1 + 27 * x1**2)
    return np.log(first * second)


def styblinski_tang(**settings):
    x = vector(settings)
    return (x**4 - 16 * x**2 + 5 * x).mean() / 2


def chain(**settings):
    """Each setting's best value depends on the one before."""
    x = vector(settings)
    return (x[0] - 0.8) ** 2 + ((x[1:] - (1 - 0.8 * x[:-1])) ** 2).sum()


def corner(**settings):
    """Four of ten settings matter, and two of those are best at a bound."""
    x = vector(settings)
    return x[1] + (1 - x[4]) ** 2 + 2 * abs(x[6] - 0.35) + np.sin(3 * (x[9] - 0.6)) ** 2


def denoiser(method, clip, threshold, window=None, cutoff=None, level=None):
    """Three methods, each with a setting of its own, and a threshold whose best value depends on the method."""
    if method == "median":
        miss, best = 0.2 + 0.15 * np.log(window / 11) ** 2, 3.0
    elif method == "lowpass":
        miss, best = 0.1 + 0.3 * np.log10(cutoff / 0.05) ** 2, 4.5
    else:
        miss, best = 0.08 * (level - 4) ** 2, 2.2
    return miss + 0.06 * (threshold - best) ** 2 + 0.15 * (not clip)


def solver(step, damping, order, scheme):
    """Longer steps are faster, up to a limit of stability that the other settings move."""
    if step > 0.1 * (1 + 2 * damping) * {"euler": 0.3, "heun": 0.6, "implicit": 1.0}[scheme]:
        return 4.0
    return 0.6 * np.log10(0.2 / step) + 3 * (damping - 0.5) ** 2 + 0.6 * (0.5 - damping) + 0.1 * abs(order - 3)


def mesa(**settings):
    """Flat outside a ball, with a bowl inside."""
    distance = np.linalg.norm(vector(settings) - [0.65, 0.3, 0.6])
    return 1.0 if distance > 0.42 else 3 * distance**2


DENOISER = {
    "method": choice("median", "lowpass", "wavelet"),
    "clip": {"type": "bool"},
    "threshold": real(1, 6),
    "window": whole(3, 101, log=True, depends_on="method", enabled_values=["median"]),
    "cutoff": real(1e-3, 0.5, log=True, depends_on="method", enabled_values=["lowpass"]),
    "level": whole(1, 8, depends_on="method", enabled_values=["wavelet"]),
}
SOLVER = {
    "step": real(1e-3, 1, log=True),
    "damping": real(0, 1),
    "order": whole(1, 6),
    "scheme": choice("euler", "heun", "implicit"),
}
WRITTEN_LATER = [
    Problem(goldstein_price, box(2, -2, 2), np.log(3)),
    Problem(styblinski_tang, box(5, -5, 5), -39.16617),
    Problem(chain, box(8, 0, 1)),
    Problem(corner, box(10, 0, 1)),
    Problem(denoiser, DENOISER),
    Problem(solver, SOLVER, -0.05935),
    Problem(mesa, box(3, 0, 1)),
]


# Two losses that pull against each other.


def zdt(**settings):
    """ZDT1 (Zitzler, Deb and Thiele 2000)."""
    x = vector(settings)
    distance = 1 + 9 * x[1:].mean()
    return np.array([x[0], distance - np.sqrt(x[0] * distance)])


def two_bowls(**settings):
    x = vector(settings)
    return np.array([((x - 0.25) ** 2).sum(), ((x - [0.8, 0.7, 0.25, 0.6, 0.3, 0.9]) ** 2).sum()])


def error_and_time(layers, **settings):
    seconds = layers * (1.5 - settings["dropout"]) * {"sgd": 1, "adam": 0.6, "rmsprop": 0.8}[settings["optimiser"]]
    return np.array([training(layers=layers, **settings), seconds])


FRONTS = [Problem(zdt, box(4, 0, 1)), Problem(two_bowls, box(6, 0, 1)), Problem(error_and_time, TRAINING)]
