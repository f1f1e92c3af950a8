"""The two maps of a cluster study: the one that was clustered, and a flat one to look at."""

from dataclasses import dataclass

import numpy as np

from blindtune.contracts import Fits
from blindtune.modes.cluster import tasks
from blindtune.modes.cluster.answer import Answer, Dataset, Fit
from blindtune.modes.cluster.search import tasks as search_tasks
from blindtune.modes.cluster.search.scoring import Scorer
from blindtune.seeds import derive_seed

FOR_LOOKING = {
    "n_components": 2,
    "n_neighbors": 15,
    "min_dist": 0.5,
    "init": "spectral",
    "init_rescale": "isotropic",
}
"""Settings for clustering shrink groups to dots. UMAP's own scale for the start can set islands very far apart."""


@dataclass(frozen=True)
class Maps:
    prepared: np.ndarray
    """The searched rows, as the trial behind `cluster` prepared them."""
    clustered: np.ndarray
    """What it cut: their map, or else themselves."""
    seed: int
    raw_labels: np.ndarray
    """Its clusterer's own."""
    flat_rows: np.ndarray
    flat: np.ndarray
    """Two coordinates for each of the `flat_rows`, which include all voters."""


async def draw_maps(fits: Fits, data: Dataset, answer: Answer, winner: Fit, scorer: Scorer) -> Maps:
    matrix, recipe = data.features.matrix, answer.fit.recipe
    rows, flat = np.arange(len(matrix)), matrix
    if matrix.shape[1] > 2:
        settings = FOR_LOOKING | {"metric": recipe.metric, "n_epochs": data.settings.search_epochs}
        # Rows outside the map are placed among the voters, so a map of only some more would add little.
        rows = rows if len(data.pooled) == len(matrix) else answer.parts[0].rows
        flat = (await fits.fit(tasks.flat_map, winner.view, matrix[rows], settings, derive_seed(data.seed, "flat"))).map
    prepared = (await fits.compute(search_tasks.prepared_rows, answer.fit.view)).map
    mapped, raw = (
        await scorer.mapped(fits, recipe),
        await scorer.cut(fits, [recipe.model_copy(update={"noise": "keep"})]),
    )
    return Maps(prepared, prepared if mapped is None else mapped, scorer.map_seed(), raw.labels[0], rows, flat)
