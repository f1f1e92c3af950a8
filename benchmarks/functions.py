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


# These were written after the method was fixed.


def camel(x0, x1):
    return (4 - 2.1 * x0**2 + x0**4 / 3) * x0**2 + x0 * x1 + (4 * x1**2 - 4) * x1**2


def levy(**settings):
    w = 1 + (vector(settings) - 1) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def valley(**settings):
    """No setting acts alone: each term mixes all the settings before it."""
    return (np.cumsum(vector(settings) - [0.3, 0.7, 0.2, 0.6, 0.8, 0.4, 0.25, 0.65]) ** 2).sum()


def few_matter(x2, x5, x8, **idle):
    return 1 - np.exp(-6 * (x2 - 0.7) ** 2 - 3 * (x5 - x2 + 0.4) ** 2) + 0.5 * abs(x8 - 0.2)


def classifier(model, scaled, cost=None, gamma=None, depth=None, trees=None, neighbours=None):
    """Three families with their own settings. The best is good only in a narrow range."""
    if model == "svm":
        miss = (np.log10(cost) - 1) ** 2 / 8 + (np.log10(gamma) + 2) ** 2 / 2
        return 0.5 * np.tanh(miss) + 0.15 * (not scaled)
    if model == "forest":
        return 0.08 + 0.3 * np.exp(-depth / 4) + 0.5 / trees
    return 0.14 + 0.03 * np.log(neighbours / 9) ** 2 + 0.1 * (not scaled)


def memory(batch, threads, codec, cache):
    """Larger is faster, until the memory is full."""
    if batch * threads > 1500:
        return 3.0
    slow = {"none": 0.3, "lz4": 0.0, "zstd": 0.1, "gzip": 0.6}[codec]
    return slow + 0.15 * np.log2(1500 / (batch * threads)) + 0.1 * np.log2(threads / 6) ** 2 + (cache - 0.6) ** 2


def terraces(**settings):
    """Flat steps, which give no slope to follow."""
    return np.floor(5 * np.abs(vector(settings) - [0.2, 0.75, 0.55])).sum()


CLASSIFIER = {
    "model": choice("svm", "forest", "knn"),
    "scaled": {"type": "bool"},
    "cost": real(1e-3, 1e3, log=True, depends_on="model", enabled_values=["svm"]),
    "gamma": real(1e-5, 10, log=True, depends_on="model", enabled_values=["svm"]),
    "depth": whole(1, 20, depends_on="model", enabled_values=["forest"]),
    "trees": whole(5, 500, log=True, depends_on="model", enabled_values=["forest"]),
    "neighbours": whole(1, 100, log=True, depends_on="model", enabled_values=["knn"]),
}
MEMORY = {
    "batch": whole(8, 1024, log=True),
    "threads": whole(1, 16),
    "codec": choice("none", "lz4", "zstd", "gzip"),
    "cache": real(0, 1),
}
WRITTEN_LATER = [
    Problem(camel, {"x0": real(-2, 2), "x1": real(-1, 1)}, -1.031628),
    Problem(levy, box(6, -10, 10)),
    Problem(valley, box(8, 0, 1)),
    Problem(few_matter, box(10, 0, 1)),
    Problem(classifier, CLASSIFIER),
    Problem(memory, MEMORY),
    Problem(terraces, box(3, 0, 1)),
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
