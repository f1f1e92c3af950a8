"""Other good answers of the search, made to nest around the recommended one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.metrics.groups import adjusted_rand, by_size, contingency, count_groups, majority
from blindtune.model import Trial
from blindtune.modes.cluster.constants import DISTINCT, MOST_LEVELS, SMALLEST_GROUP
from blindtune.modes.cluster.placing import fill_noise


@dataclass(frozen=True)
class Layer:
    labels: np.ndarray
    trial: Trial | None
    """The trial that drew it, before it was nested. None for the second look, and for groups that were joined."""
    drawn: np.ndarray


def nest(
    first: Layer, inside: np.ndarray | None, others: Iterable[tuple[Trial | None, np.ndarray]], neighbors: np.ndarray
) -> list[Layer]:
    """From coarse to fine. `others` come best first, and each is taken if it still differs once nested."""
    layers = [first] if inside is None else [first, Layer(inside, None, inside)]
    for trial, drawn in others:
        if len(layers) == MOST_LEVELS:
            break
        if any(adjusted_rand(drawn, own.drawn) >= DISTINCT for own in layers):
            continue
        place = sum(count_groups(own.labels) < count_groups(drawn) for own in layers)
        coarser = layers[place - 1].labels if place else np.minimum(first.labels, 0)
        labels = (
            _between(drawn, coarser, layers[place].labels) if place < len(layers) else within(drawn, coarser, neighbors)
        )
        if labels.max() > 0 and all(adjusted_rand(labels, own.labels) < DISTINCT for own in layers):
            layers.insert(place, Layer(labels, trial, drawn))
    return layers


def _between(drawn: np.ndarray, coarser: np.ndarray, finer: np.ndarray) -> np.ndarray:
    """Each finer group goes whole to the drawn group that holds most of it, and no group crosses a coarser border."""
    joined = majority(finer, drawn)[finer] + 1
    return by_size(np.where(finer < 0, -1, joined * (coarser.max() + 1) + coarser))


def within(drawn: np.ndarray, coarser: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Each coarser group, divided among the drawn groups that lie mostly in it."""
    shared, labels = contingency(drawn, coarser)[1:, 1:], np.full_like(coarser, -1)
    for parent in range(coarser.max() + 1):
        children = np.flatnonzero((shared.argmax(axis=1) == parent) & (shared[:, parent] >= SMALLEST_GROUP))
        own = coarser == parent
        seeds = np.where(own & np.isin(drawn, children), drawn, -1)
        filled = fill_noise(seeds, np.where(own[neighbors] & own[:, None], neighbors, np.arange(len(own))[:, None]))[
            own
        ]
        labels[own] = labels.max() + 1 + np.maximum(by_size(filled), 0)
    return by_size(labels)


def parents(levels: Sequence[np.ndarray], depth: int) -> list[int | None]:
    if not depth:
        return [None] * count_groups(levels[0])
    return contingency(levels[depth], levels[depth - 1])[1:, 1:].argmax(axis=1).tolist() if levels[0].max() >= 0 else []
