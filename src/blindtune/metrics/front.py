"""The Pareto front, and how well each of its points is known."""

from collections.abc import Mapping, Sequence
from statistics import stdev

import numpy as np

from blindtune.model import Trial

ESTIMATE, ERROR = "estimate.{}", "standard_error.{}"
"""Keys of `Trial.extra`, where a model of the noise has estimated a metric."""


def best_guess(trial: Trial, metric: str) -> float:
    """The model's estimate where there is one, as a single run may be lucky. Else what was measured."""
    return trial.extra.get(ESTIMATE.format(metric), trial.metrics[metric])


def uncertainty(trial: Trial, metric: str) -> float | None:
    """The estimate's standard error, else the standard deviation over the trial's folds, if it has any."""
    if ERROR.format(metric) in trial.extra:
        return trial.extra[ERROR.format(metric)]
    values = [fold["metrics"][metric] for fold in trial.fold_summaries if metric in fold.get("metrics", ())]
    return stdev(values) if len(values) > 1 else None


def pareto_front(trials: Sequence[Trial], directions: Mapping[str, int]) -> list[Trial]:
    """The usable trials that no other matches on every metric and beats on one. Ties all stay."""
    finished = [trial for trial in trials if trial.usable and directions.keys() <= trial.metrics.keys()]
    values = np.array([[sign * best_guess(trial, name) for name, sign in directions.items()] for trial in finished])
    front: list[int] = []
    # In descending lexical order, whatever dominates a trial comes before it.
    for index in sorted(range(len(finished)), key=lambda index: tuple(-values[index])):
        rivals = values[front]
        if not ((rivals >= values[index]).all(axis=1) & (rivals > values[index]).any(axis=1)).any():
            front.append(index)
    return [finished[index] for index in sorted(front)]
