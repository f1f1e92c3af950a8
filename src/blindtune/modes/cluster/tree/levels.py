"""Other good answers of the search, made to nest around the recommended one."""

from collections.abc import Sequence

import numpy as np

from blindtune.constants import DISTINCT, MOST_LEVELS, NOVELTY, SMALLEST_GROUP
from blindtune.metrics.groups import adjusted_rand, adjusted_rands, by_size, contingency, count_groups, majority
from blindtune.modes.cluster.placing import fill_noise


def nest(first: np.ndarray, others: np.ndarray, worths: np.ndarray, neighbors: np.ndarray) -> list[np.ndarray]:
    """From coarse to fine. Of the `others`, the best and newest is taken next, if it still differs once nested."""
    levels, untried, known = [first], np.ones(len(others), bool), adjusted_rands(first[None], others)[0].clip(0, 1)
    while len(levels) < MOST_LEVELS and (untried := untried & (known < DISTINCT)).any():
        best = np.where(untried, (worths * (1 - known) ** NOVELTY).round(2), -1).argmax()
        drawn, untried[best] = others[best], False
        place = sum(count_groups(own) < count_groups(drawn) for own in levels)
        coarser = levels[place - 1] if place else np.minimum(first, 0)
        labels = _between(drawn, coarser, levels[place]) if place < len(levels) else within(drawn, coarser, neighbors)
        if labels.max() > 0 and all(adjusted_rand(labels, own) < DISTINCT for own in levels):
            levels.insert(place, labels)
            known = np.maximum(known, adjusted_rands(np.array([drawn, labels]), others).max(axis=0).clip(0, 1))
    return levels


def with_parts(levels: list[np.ndarray], first: np.ndarray, parts: np.ndarray) -> list[np.ndarray]:
    """Each of the `parts` is cut from the finest group that holds most of it. The level `first` stays as it is."""
    finest = levels[-1]
    at_home = (parts >= 0) & (majority(parts, finest)[parts] == finest)
    cut = by_size(np.where(at_home, finest.max() + 1 + parts, finest))
    if cut.max() <= finest.max():
        return levels
    kept = levels if finest is first else levels[: MOST_LEVELS - 1]
    return [*kept, cut][-MOST_LEVELS:]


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
