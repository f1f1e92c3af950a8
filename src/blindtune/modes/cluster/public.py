"""The winner as a scikit-learn pipeline, which users take away."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from blindtune.features.columns import NUMERIC, Columns
from blindtune.features.encoder import Encoder
from blindtune.maps.settings import UMAP_SETTINGS, pick
from blindtune.model import Params
from blindtune.models.clusterers import CLUSTERERS, LEIDEN_NEIGHBORS
from blindtune.models.compiled import use_cache_folder
from blindtune.models.hdbscan import scaled_sizes
from blindtune.models.neighbors import nearest_others
from blindtune.models.preprocess import fit_preparation
from blindtune.models.umap import umap_arguments
from blindtune.modes.cluster.applying import load_model
from blindtune.modes.cluster.search.space import clusterer_arguments
from blindtune.reporting.results import settings_of
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Leiden, a Gaussian mixture or Ward, as a study fits them."""

    def __init__(self, clusterer: str, arguments: Params, metric: str) -> None:
        self.clusterer, self.arguments, self.metric = clusterer, arguments, metric

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        neighbors = nearest_others(X, LEIDEN_NEIGHBORS, self.metric)[0]
        (self.labels_,) = CLUSTERERS[self.clusterer](X, neighbors, [self.arguments])
        return self


def winning_pipeline(folder: StudyFolder, record: Record, columns: Sequence[str], seed: int) -> Pipeline:
    """The preparation stays as the study fitted it. The map and the clusterer are yet to be fitted."""
    from hdbscan import HDBSCAN

    (model, encoder), best = load_model(folder, record), record.best
    assert best
    voters, settings = model.voters, settings_of(best)
    name, fitted = settings.get("preparation", voters.preparation), voters.matrix[: voters.n_fitted]
    preparation = FrozenEstimator(fit_preparation(name, fitted, voters.n_measures))
    steps = [*_reading(encoder, columns, fitted), ("prepare", preparation)]
    if "the clusterer" in record.fingerprint.inputs and "clusterer" not in settings:
        return Pipeline(steps)  # the user's own clusterer is no part of the study's folder
    if settings.get("reducer") != "none":
        use_cache_folder()
        from umap.umap_ import UMAP

        arguments = umap_arguments({"metric": model.metric} | pick(settings, UMAP_SETTINGS))
        steps.append(("umap", UMAP(**arguments, random_state=seed, n_jobs=1)))
    clusterer = settings.get("clusterer", "hdbscan")
    arguments = scaled_sizes(clusterer_arguments(clusterer, settings), 1)
    if clusterer != "hdbscan":
        return Pipeline([*steps, (clusterer, Clusterer(clusterer, arguments, model.metric))])
    # Under an epsilon, hdbscan's `approximate_predict` gives wrong labels. Without these data it refuses instead.
    predicts = not arguments.get("cluster_selection_epsilon")
    return Pipeline([*steps, ("hdbscan", HDBSCAN(**arguments, prediction_data=predicts))])


def _reading(encoder: Encoder, columns: Sequence[str], fitted: np.ndarray) -> list[tuple[str, Any]]:
    """From a table of numbers with these columns to the study's features.

    Public objects can drop and weight columns. Missing values, their codes, angles and counts need the study's encoder.
    """
    coding = encoder.coding
    names = coding.expected if isinstance(coding, Columns) else getattr(coding, "columns", [])
    if (
        not names
        or not {*names} <= {*columns}
        or (isinstance(coding, Columns) and any(c.kind not in NUMERIC for c in coding.columns))
    ):
        return []
    is_plain = isinstance(coding, Columns) and coding.is_complete and not encoder.correction
    if not (isinstance(coding, Columns) and is_plain) or any(column.period for column in coding.columns):
        encode = FunctionTransformer(_encoded, kw_args={"encoder": encoder, "columns": list(columns)})
        return [("features", encode), ("left out", FrozenEstimator(SimpleImputer(strategy="median").fit(fitted)))]
    offsets, units = np.array([(column.offset, column.unit) for column in coding.columns]).T
    weights = FrozenEstimator(MinMaxScaler().fit([offsets, offsets + units]))
    return [("columns", make_column_transformer(("passthrough", list(map(columns.index, names))))), ("units", weights)]


def _encoded(table: Any, encoder: Encoder, columns: list[str]) -> np.ndarray:
    import pandas as pd

    return encoder.encode(
        encoder.open(pd.DataFrame(table, columns=columns) if isinstance(table, np.ndarray) else table)
    )
