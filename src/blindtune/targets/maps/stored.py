"""The maps that a finished study keeps."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from blindtune.errors import InputError
from blindtune.model import Record, Trial
from blindtune.store.folder import StudyFolder
from blindtune.targets.maps.placing import extend_map

ROWS = "_state/rows.npz"
"""`origin`, `fitted` and `anchors`: all that it takes to spread a fitted map over the input rows."""
IDS = "_state/ids.parquet"


def by_input_row(origin: np.ndarray, values: np.ndarray) -> pa.Array:
    """Values of the distinct rows, spread over the input rows; null where a row was left out."""
    return pa.array(values[origin], mask=origin < 0)


def id_column(name: str, ids: Any) -> dict[str, Any]:
    """Renamed where it would collide with a column of ours."""
    taken = name in ("cluster", "fit_cluster", "confidence") or name.startswith("umap_")
    return {f"input_{name}" if taken else name: ids}


def embedding_table(ids: dict[str, Any], rows: dict[str, np.ndarray], embedding: np.ndarray) -> pa.Table:
    coordinates = extend_map(embedding, rows["fitted"], rows["anchors"])
    axes = {f"umap_{axis + 1}": by_input_row(rows["origin"], values) for axis, values in enumerate(coordinates.T)}
    return pa.table(ids | axes)


def stored_embedding(folder: StudyFolder, record: Record, trial: Trial) -> pa.Table:
    key = trial.extra.get("_map") or record.findings.get("maps", {}).get(str(trial.trial_id), "")
    fit, rows = folder.fits.get(key), folder.load_arrays(ROWS)
    if fit is None or rows is None:
        raise InputError(
            f"{folder.path} holds no map of all rows for trial {trial.trial_id}. To fit one, run a study of one "
            "trial with its settings as optimize.fixed_overrides."
        )
    ids = pyarrow.parquet.read_table(folder.path / IDS)
    return embedding_table({ids.column_names[0]: ids.column(0)}, rows, fit["map"])
