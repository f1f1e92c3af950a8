"""The Pareto front."""

from collections.abc import Mapping, Sequence

import numpy as np

from blindtune.model import Trial


def pareto_front(trials: Sequence[Trial], directions: Mapping[str, int]) -> list[Trial]:
    """The usable trials that no other matches on every metric and beats on one. Ties all stay."""
    finished = [trial for trial in trials if trial.usable and directions.keys() <= trial.metrics.keys()]
    values = np.array([[sign * t.metrics[name] for name, sign in directions.items()] for t in finished])
    front: list[int] = []
    # In descending lexical order, whatever dominates a trial comes before it.
    for index in sorted(range(len(finished)), key=lambda index: tuple(-values[index])):
        rivals = values[front]
        if not ((rivals >= values[index]).all(axis=1) & (rivals > values[index]).any(axis=1)).any():
            front.append(index)
    return [finished[index] for index in sorted(front)]
