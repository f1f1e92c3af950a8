"""The maps that a finished study keeps."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from blindtune.errors import InputError
from blindtune.maps.placing import extend_map
from blindtune.model import Trial, Value
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record

ROWS = "_state/rows.npz"
IDS = "_state/ids.parquet"


class Map(Value):
    map: np.ndarray


class Anchors(Value):
    anchors: np.ndarray
    """The nearest fitted rows of each row that was not fitted."""


class Rows(Anchors):
    """All that it takes to spread a fitted map over the input rows."""

    origin: np.ndarray
    fitted: np.ndarray


class FittedRows(Value):
    """The rows of the final fit as UMAP saw them, and where each is in the input."""

    X: np.ndarray
    rows: np.ndarray


def by_input_row(origin: np.ndarray, values: np.ndarray) -> pa.Array:
    """Values of the distinct rows, spread over the input rows; null where a row was left out."""
    return pa.array(values[origin], mask=origin < 0)


def id_column(name: str, ids: Any, ours: Collection[str] = ()) -> dict[str, pa.ChunkedArray]:
    """Renamed where it would collide with a column of ours."""
    taken = name in ("cluster", "fit_cluster", "confidence", "cluster_name", *ours) or re.fullmatch(
        r"umap_.*|level_[1-4]", name
    )
    return {f"input_{name}" if taken else name: ids}


def embedding_table(ids: dict[str, pa.ChunkedArray], rows: Rows, embedding: np.ndarray) -> pa.Table:
    coordinates = extend_map(embedding, rows.fitted, rows.anchors)
    axes = {f"umap_{axis + 1}": by_input_row(rows.origin, values) for axis, values in enumerate(coordinates.T)}
    return pa.table(ids | axes)


def map_table(id_name: str, ids: Any, origin: np.ndarray, points: np.ndarray) -> pa.Table:
    axes = {name: by_input_row(origin, values) for name, values in zip("xy", points.T, strict=True)}
    return pa.table(id_column(id_name, ids, axes) | axes)


def stored_embedding(folder: StudyFolder, record: Record, trial: Trial) -> pa.Table:
    key = trial.extra.get("_map") or record.findings.get("maps", {}).get(str(trial.trial_id), "")
    fit, rows = folder.fits.get(key, Map), folder.load_value(ROWS, Rows)
    if fit is None or rows is None:
        raise InputError(
            f"{folder.path} holds no map of all rows for trial {trial.trial_id}. To fit one, run a study of one "
            "trial with its settings as optimize.fixed_overrides."
        )
    ids = pyarrow.parquet.read_table(folder.path / IDS)
    return embedding_table({ids.column_names[0]: ids.column(0)}, rows, fit.map)
