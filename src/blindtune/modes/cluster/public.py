"""The winner as a pipeline of public libraries' objects, which users take away."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blindtune.errors import InputError
from blindtune.features.columns import NUMERIC, Columns
from blindtune.features.encoder import Encoder
from blindtune.maps.settings import HDBSCAN_SETTINGS, UMAP_SETTINGS, pick
from blindtune.models.compiled import import_umap
from blindtune.models.hdbscan import scaled_sizes
from blindtune.models.preprocess import fit_preparation
from blindtune.models.umap import umap_arguments
from blindtune.modes.cluster.predict import MODEL, Model
from blindtune.reporting.results import settings_of
from blindtune.store.folder import ENCODER, StudyFolder
from blindtune.store.record import Record


def winning_pipeline(folder: StudyFolder, record: Record, columns: Sequence[str], seed: int) -> Any:
    """The preparation stays as the study fitted it. UMAP and HDBSCAN are yet to be fitted."""
    from hdbscan import HDBSCAN
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    folder.require_intact(record, MODEL, ENCODER)
    model, encoder = folder.load_value(MODEL, Model), folder.load_value(ENCODER, Encoder)
    if model is None or encoder is None or record.best is None:
        raise InputError(f"{folder.path} is from an earlier method. Start anew with `blindtune run --fresh`.")
    settings = settings_of(record.best)
    preparation = fit_preparation(model.preparation, model.matrix[: model.n_fitted], model.n_measures)
    steps = [*_reading(encoder, columns), ("prepare", FrozenEstimator(preparation))]
    if settings["reducer"] != "none":
        import_umap()
        from umap.umap_ import UMAP

        steps.append(("umap", UMAP(**umap_arguments(pick(settings, UMAP_SETTINGS), seed), n_jobs=1)))
    sizes = scaled_sizes(pick(settings, HDBSCAN_SETTINGS), 1)
    # Under an epsilon, hdbscan's `approximate_predict` gives wrong labels. Without these data it refuses instead.
    predicts = not sizes.get("cluster_selection_epsilon")
    return Pipeline([*steps, ("hdbscan", HDBSCAN(**sizes, prediction_data=predicts))])


def _reading(encoder: Encoder, columns: Sequence[str]) -> list[tuple[str, Any]]:
    """From a table of numbers with these columns to the study's features: some are left out, and some weighted."""
    from sklearn.compose import make_column_transformer
    from sklearn.frozen import FrozenEstimator
    from sklearn.preprocessing import MinMaxScaler

    coding = encoder.coding
    if not isinstance(coding, Columns) or any(c.kind not in NUMERIC or c.name not in columns for c in coding.columns):
        return []
    places = [columns.index(own.name) for own in coding.columns]
    offsets, units = np.array([(own.offset, own.unit) for own in coding.columns]).T
    weights = FrozenEstimator(MinMaxScaler().fit([offsets, offsets + units]))
    return [("columns", make_column_transformer(("passthrough", places))), ("units", weights)]
