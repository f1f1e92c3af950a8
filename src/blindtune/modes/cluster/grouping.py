"""The final groups of a searched table, and how well they come back in refits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import contingency, count_groups
from blindtune.model import Params, Trial
from blindtune.modes.cluster import tasks
from blindtune.modes.cluster.rescore import FRESH
from blindtune.modes.cluster.rows import Subset
from blindtune.modes.cluster.scoring import Recipe, Scorer, best_standard_score
from blindtune.modes.cluster.sweep import by_map

MAPS = 6
CUTS = 8
"""The consensus takes up to this many of the best trials on each of the best `MAPS` maps."""
BEHIND = 0.1
"""A trial whose score is further behind the best than this share of it has no say."""
WEAK = 0.7
"""Under this score, groups without a valley between them give way to a valley that the columns show."""


@dataclass(frozen=True)
class Stability:
    recurrence: np.ndarray
    """For each group, its mean Jaccard overlap with the closest group of a refit."""
    confidence: np.ndarray
    """For each row, the share of refits that put it with its group."""
    counts: list[int]
    fit_counts: list[int]
    """The group counts of the refits before they were refined."""


def panel(scorer: Scorer, trials: Sequence[Trial]) -> list[list[Trial]]:
    """The trials that take part in the consensus, map by map."""
    maps = by_map(scorer, trials)[:MAPS]
    best = (maps and maps[0][0].score) or 0.0
    close = ([t for t in own[:CUTS] if abs((t.score or 0.0) - best) <= BEHIND * abs(best)] for own in maps)
    return list(filter(None, close))


async def consensus(fits: Fits, scorer: Scorer, trials: Sequence[Trial]) -> dict[str, Any]:
    """The `labels`, and the `depth` and `errors` of their clearest valleys. `mapless` marks groups that no map drew."""
    if not trials:
        return {}
    fitted = await all_in_order(scorer.subsets(fits, trial.params) for trial in trials)
    labelings = np.array([fit.labels for subsets in fitted for fit in subsets])
    smallest = min(scorer.recipe.hdbscan(trial.params)["min_cluster_size"] for trial in trials)
    agreed = await fits.compute(tasks.refine, scorer.copy, labelings, smallest)
    agreed = agreed | await fits.compute(tasks.measure_separation, scorer.copy, agreed["labels"])
    compute: Any = fits.compute
    divide = partial(compute, tasks.divide, scorer.copy, None)
    if agreed["depth"] < 1 and best_standard_score(trials) < WEAK:
        # Among many columns of noise, one that has two peaks hardly shows in the distances, and so in no map.
        split = await fits.compute(tasks.split_column, scorer.copy, None)
        if split["depth"] == 1:
            return split | {"mapless": True}
        # The maps of two wide classes that touch are torn into many pieces, none of them along the valley.
        if (whole := await divide(None, smallest))["errors"]:
            measured = await fits.compute(tasks.measure_separation, scorer.copy, whole["labels"])
            depth, errors = max(agreed["depth"], measured["depth"]), max(agreed["errors"], whole["errors"])
            return {"labels": whole["labels"], "depth": depth, "errors": errors, "mapless": True}
    return agreed | {"labels": (await divide(agreed["labels"], smallest))["labels"]}


async def refit(
    fits: Fits, recipe: Recipe, settings: Sequence[Params], count: int, refine: bool
) -> list[tuple[np.ndarray, int]]:
    """Labels from `count` new subsets, taking the settings in turn, and each fit's own number of groups."""

    async def one(index: int) -> tuple[np.ndarray, int]:
        (fit,) = await Scorer(recipe, None, FRESH).cut(fits, [settings[index % len(settings)]], index)
        labels = fit.labels
        if refine:
            labels = (await fits.compute(tasks.refine, None, labels[None], 0))["labels"]
            labels = (await fits.compute(tasks.divide, None, Subset(None, FRESH, index), labels, 0))["labels"]
        return labels, count_groups(fit.labels)

    return await all_in_order(map(one, range(count)))


async def resplit(fits: Fits, count: int, one_column: bool) -> list[tuple[np.ndarray, int]]:
    """As `refit`, for groups that no map drew."""
    task, more = (tasks.split_column, ()) if one_column else (tasks.divide, (None, 0))
    compute: Any = fits.compute
    work = (compute(task, None, Subset(None, FRESH, index), *more) for index in range(count))
    return [(split["labels"], count_groups(split["labels"])) for split in await all_in_order(work)]


def stability(labels: np.ndarray, refits: Sequence[tuple[np.ndarray, int]]) -> Stability:
    overlaps, kept = [], []
    for other, _ in refits:
        shared = contingency(labels, other)
        union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        overlaps.append((shared / np.maximum(union, 1))[1:, 1:].max(axis=1, initial=0))
        # Each group of the refit stands for the group that most of its rows are in.
        stands_for = np.append(-1, shared[:, 1:].argmax(axis=0) - 1)
        kept.append((stands_for[other + 1] == labels) & (labels >= 0))
    counts = [count_groups(other) for other, _ in refits]
    return Stability(np.mean(overlaps, axis=0), np.array(kept, np.float32).mean(axis=0), counts, [n for _, n in refits])
