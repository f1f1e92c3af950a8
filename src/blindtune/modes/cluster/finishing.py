"""The winner's final fit, and the final groups of the searched sample."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.maps.script import hdbscan_script, umap_script
from blindtune.maps.settings import hdbscan_settings
from blindtune.metrics.groups import count_groups
from blindtune.model import Trial
from blindtune.modes.cluster import grouping, tasks
from blindtune.modes.cluster.placing import Groups
from blindtune.modes.cluster.rows import Selection
from blindtune.modes.cluster.scoring import Recipe, Scorer
from blindtune.seeds import derive_seed


@dataclass(frozen=True)
class FinalFit:
    embedding: np.ndarray
    labels: np.ndarray
    flat: np.ndarray
    """A 2-D map of the sample, to draw."""
    script: str
    key: str


@dataclass(frozen=True)
class Finished:
    winner: Trial
    fit: FinalFit
    groups: Groups
    stability: grouping.Stability
    voters: int
    """How many fits the groups are the consensus of; 0 if they are the final fit's own."""
    mapless: bool
    """Whether the groups come from valleys in the columns alone."""
    column: int | None
    """The one column whose two peaks are the groups, if one is enough."""


async def finish(
    fits: Fits, scorer: Scorer, winner: Trial, panel: list[list[Trial]], rows: Selection, refits: int
) -> Finished:
    """The groups are the panel's consensus. Without a panel, or if that is of no use, they are the winner's."""
    recipe, members = scorer.recipe, list(itertools.chain(*panel))
    results: list[Any] = await all_in_order(
        [_fit(fits, recipe, winner, rows), grouping.consensus(fits, scorer, members)]
    )
    fit, agreed = results
    refined = bool(agreed) and _is_allowed(agreed["labels"], winner, recipe)
    labels = agreed["labels"] if refined else fit.labels[rows.sampled_among_fitted]

    # The winner comes first, since its re-score has paid for those fits.
    settings = [winner.params] * recipe.n_subsets + [best.params for best, *_ in panel if refined]
    mapless, column = refined and "mapless" in agreed, agreed.get("column") if refined else None
    if mapless:
        again = await grouping.resplit(fits, refits, column is not None)
    else:
        again = await grouping.refit(fits, recipe, settings, refits, refined)
    stability = grouping.stability(labels, again)
    groups = Groups(labels, stability.confidence, (await fits.compute(tasks.measure_reach, labels))["reach"])
    return Finished(winner, fit, groups, stability, len(members) * recipe.n_subsets if refined else 0, mapless, column)


async def _fit(fits: Fits, recipe: Recipe, winner: Trial, rows: Selection) -> FinalFit:
    seed, short = derive_seed(recipe.seed, "final"), recipe.umap(winner.params)
    umap = {name: value for name, value in short.items() if name != "n_epochs" or name in winner.params}
    hdbscan = hdbscan_settings(winner.params, len(rows.fitted) / rows.total)
    work = [fits.fit(tasks.fit_whole, umap, hdbscan, seed)]
    if umap.get("n_components", 2) != 2:
        work.append(fits.fit(tasks.map_sample, short | {"n_components": 2}, seed))
    whole, *flat = await all_in_order(work)
    return FinalFit(
        whole["map"],
        whole["labels"],
        flat[0]["map"] if flat else whole["map"][rows.sampled_among_fitted],
        umap_script(umap, seed, umap["n_neighbors"], "hdbscan") + hdbscan_script(hdbscan),
        fits.key(tasks.fit_whole, umap, hdbscan, seed),
    )


def _is_allowed(labels: np.ndarray, winner: Trial, recipe: Recipe) -> bool:
    """The user's constraints hold for the final groups too."""
    metrics = winner.metrics | {"n_groups": count_groups(labels), "noise_fraction": float((labels < 0).mean())}
    return metrics["n_groups"] >= 2 and recipe.objective.violation(metrics) == 0
