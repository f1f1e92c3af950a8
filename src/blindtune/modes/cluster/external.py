"""The default score, for groups that were found elsewhere."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blindtune.errors import InputError
from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.maps.preparations import suited_preparations
from blindtune.metrics.groups import count_groups, modularity
from blindtune.model import Params
from blindtune.modes.cluster.search.rows import Context, Sample, View, rows_of
from blindtune.modes.cluster.search.scoring import DEFAULT_OBJECTIVE, Problem, Scorer
from blindtune.modes.cluster.search.space import Recipe, clusterer_arguments
from blindtune.modes.cluster.spec import Cluster
from blindtune.workers.inline import InlineWorkers

CAVEAT = (
    "The score ranks groupings of this table against each other. It is no evidence that there are groups: cuts through "
    "one cloud score well too. Nor can it tell whether these groups would come back on other rows, since it cannot fit "
    "them again. ClusterSearch(estimator=...) tests both."
)


class _Unstored:
    """Runs each task at once, and keeps nothing."""

    def __init__(self, context: Context) -> None:
        self._workers = InlineWorkers(context)

    async def compute(self, task: Any, *arguments: Any) -> Any:
        return self._workers.submit(task, *arguments).result()


def score_labels(X: Any, labels: ArrayLike) -> dict[str, Any]:
    """The score by which a study ranks its trials, from 0 to 1, for any groups of the rows of `X`.

    `X` is a table in memory, as for `blindtune.run`. `labels` holds a number or a name for each row; a negative number
    or a missing value is noise. Beside `score` come its parts, `witness_agreement` and `modularity`; the `preparation`
    in which the groups follow the rows' neighbours best; `n_groups` and `noise_fraction`; and a `caveat`.
    """
    import pandas as pd

    data, settings = Data(), Cluster()
    features = extract_features(open_table(X, data), data)
    if np.ndim(labels) != 1 or len(given := pd.Series(labels)) != len(features.origin):
        raise InputError(f"labels: give one for each of the {len(features.origin):,} rows.")
    rows = np.sort(np.random.default_rng(0).permutation(len(features.matrix))[: settings.sample_rows])
    is_noise = pd.to_numeric(given.astype(object), errors="coerce") < 0
    codes, matrix = pd.factorize(given.mask(is_noise).iloc[features.first_rows[rows]])[0], features.matrix[rows]

    def recipe(params: Params) -> Recipe:
        return Recipe(
            preparation=params["preparation"],
            n_measures=features.n_measures,
            metric="euclidean",
            umap={},
            clusterer=params["clusterer"],
            arguments=clusterer_arguments(params["clusterer"], params),
            table_rows=len(rows),
            noise=params.get("noise", "keep"),
            graph_neighbors=settings.graph_neighbors,
        )

    sample, preparations = Sample.of(matrix, features.n_measures), suited_preparations(features, data, matrix)
    context = Context({}, np.arange(len(rows)), "euclidean", "none", 0, settings.graph_neighbors, 0)
    scorer, fits = Scorer(Problem(sample, matrix.shape, preparations, recipe, DEFAULT_OBJECTIVE, 0)), _Unstored(context)

    async def agreement() -> float:
        return float((await scorer.references(fits)).agreement(codes[None])[0])  # type: ignore[arg-type]

    with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has a running loop
        agreed = thread.submit(asyncio.run, agreement()).result()
    best, name = max((modularity(codes, rows_of(context, View(sample, name)).edges), name) for name in preparations)
    metrics = {"witness_agreement": agreed, "modularity": best}
    facts = {"preparation": name, "n_groups": count_groups(codes), "noise_fraction": float(np.mean(codes < 0))}
    return {"score": DEFAULT_OBJECTIVE.score(metrics), **metrics, **facts, "caveat": CAVEAT}
