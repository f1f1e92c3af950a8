"""Placing the rows of a new table into a finished study's groups."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.config.parsing import validate
from blindtune.errors import InputError
from blindtune.features.extract import LARGEST_VALUE, Scaling, identifiers, narrowed
from blindtune.maps.stored import by_input_row, id_column
from blindtune.modes.cluster.placing import Groups, place
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record
from blindtune.tables.numbers import Numbers
from blindtune.tables.reader import read_table
from blindtune.tables.spec import Reading
from blindtune.tables.table import Form

MODEL = "_state/groups.npz"
"""The searched rows with their `Groups`, and the `Scaling` of the columns."""
BLOCK_ROWS = 20_000


def apply_study(folder: StudyFolder, record: Record, path: Any, settings: Mapping[str, Any]) -> pa.Table:
    """`settings` are the `data.` keys that tell the new file's form."""
    if record.summary["verdict"] == "none" or not record.summary["n_groups"]:
        raise InputError(f"{folder.path} found no groups, so there are none to place rows into.")
    if (model := folder.load_value(MODEL, dict)) is None:
        raise InputError(f"{folder.path / MODEL} is missing or damaged. Write it again with `blindtune resume`.")
    if not isinstance(path, str | Path):
        raise InputError("apply needs the path of a table. Save a DataFrame with to_parquet() first.")
    path = Path(path)
    data = record.settings["data"]
    stated = {"obsm": data["obsm"]} | {key.removeprefix("data."): value for key, value in settings.items()}
    form = validate(Reading, stated, "--set data").form()
    table = read_table(path, Form(**form, expected=(*model["names"], *filter(None, [data["id"]]))))

    numbers = Numbers(table)
    columns = [narrowed(numbers.require(table.require(name, "the study's columns"))) for name in model["names"]]
    matrix = Scaling(*(model[name] for name in ("names", "centre", "spread", "fill"))).apply(columns)
    complete = ~np.isnan(matrix).any(axis=1)
    if not complete.any():
        raise InputError(f"{path}: no row has a value in each of the study's columns.")
    rows = matrix[complete].clip(-LARGEST_VALUE, LARGEST_VALUE)
    groups = Groups(model["labels"], model["confidence"], model["reach"])
    blocks = np.array_split(rows, -(-len(rows) // BLOCK_ROWS))
    placed = [place(block, model["matrix"], groups, data["metric"]) for block in blocks]

    origin = np.where(complete, np.cumsum(complete) - 1, -1)
    labels, confidence = (np.concatenate([part[name] for part in placed]) for name in ("labels", "confidence"))
    ids = id_column(*identifiers(table, table.find(data["id"] or "obs_names")))
    return pa.table(
        ids | {"cluster": by_input_row(origin, labels), "confidence": by_input_row(origin, confidence.round(3))}
    )
