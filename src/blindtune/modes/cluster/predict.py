"""Placing the rows of a new table into a finished study's groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError
from blindtune.features import Encoder
from blindtune.features.spec import Data
from blindtune.maps.stored import by_input_row, id_column
from blindtune.modes.cluster.placing import Groups, place
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record

MODEL = "_state/groups.npz"
"""The searched rows with their `Groups`, and the `Scaling` of the columns."""
ENCODER = "_state/encoder.npz"
BLOCK_ROWS = 20_000


def apply_study(folder: StudyFolder, record: Record, path: Any, settings: Mapping[str, Any]) -> pa.Table:
    """`settings` are the `data.` keys that tell the new file's form."""
    if record.summary["verdict"] == "none" or not record.summary["n_groups"]:
        raise InputError(f"{folder.path} found no groups, so there are none to place rows into.")
    if (model := folder.load_value(MODEL, dict)) is None:
        raise InputError(f"{folder.path / MODEL} is missing or damaged. Write it again with `blindtune resume`.")
    if encoder := folder.load_value(ENCODER, Encoder):
        table = encoder.open(path, settings)
        matrix = ((encoder.encode(table) - model["centre"]) / model["spread"]).astype(np.float32)
    else:
        encoder = Encoder.of_numbers(record.section(Data), *(model[n] for n in ("names", "fill", "centre", "spread")))
        table = encoder.open(path, settings)
        matrix = encoder.encode(table)
    complete = ~np.isnan(matrix).any(axis=1)
    if not complete.any():
        raise InputError(f"{table.source}: no row has a value in each of the study's columns.")
    rows = matrix[complete]
    groups = Groups(model["labels"], model["confidence"], model["reach"])
    blocks = np.array_split(rows, -(-len(rows) // BLOCK_ROWS))
    placed = [place(block, model["matrix"], groups, encoder.data.metric or "euclidean") for block in blocks]

    origin = np.where(complete, np.cumsum(complete) - 1, -1)
    labels, confidence = (np.concatenate([part[name] for part in placed]) for name in ("labels", "confidence"))
    ids = id_column(*encoder.identify(table))
    return pa.table(
        ids | {"cluster": by_input_row(origin, labels), "confidence": by_input_row(origin, confidence.round(3))}
    )
