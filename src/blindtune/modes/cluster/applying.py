"""A finished study's model, put to work on another table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, listing
from blindtune.features.encoder import Encoder
from blindtune.maps.stored import by_input_row, id_column
from blindtune.model import Json
from blindtune.modes.cluster.migrations.models import earlier_model
from blindtune.modes.cluster.model import MODEL, ClusterModel, Placed
from blindtune.store.folder import ENCODER, StudyFolder
from blindtune.store.record import Record

BLOCK_ROWS = 20_000


def load_model(folder: StudyFolder, record: Record) -> tuple[ClusterModel, Encoder]:
    model, encoder = folder.load_value(MODEL, ClusterModel), folder.load_value(ENCODER, Encoder)
    if model is None:
        model, encoder = earlier_model(folder, record, encoder)
    if model is None or encoder is None:
        name = MODEL if model is None else ENCODER
        raise InputError(f"{folder.path / name} is missing or damaged. Write it again with `blindtune resume`.")
    return model, encoder


def model_input(folder: StudyFolder, record: Record, source: Any) -> tuple[pa.Table, np.ndarray]:
    model, encoder = load_model(folder, record)
    table = encoder.open(source)
    return pa.table(dict([encoder.identify(table)])), model.features(encoder.encode(table), table)


def result_columns(
    model: ClusterModel, placed: Placed, names: Sequence[str], origin: np.ndarray
) -> dict[str, pa.Array]:
    """The columns that labels.csv and `apply` share. `origin` leads from the input rows to the placed ones."""
    groups = model.cluster[placed.leaves]
    columns = {"cluster": groups, "confidence": (placed.confidence * (groups >= 0)).round(3)}
    columns |= {f"level_{number}": level[placed.leaves] for number, level in enumerate(model.tree, 1)}
    codes = pa.array(groups[origin], mask=(origin < 0) | (groups[origin] < 0))
    named = {"cluster_name": pa.array(names, pa.string()).take(codes)}
    return {name: by_input_row(origin, values) for name, values in columns.items()} | named


def apply_study(
    folder: StudyFolder, record: Record, source: Any, settings: Json, say: Callable[[str], None]
) -> pa.Table:
    if not record.summary["n_groups"]:
        raise InputError(f"{folder.path} found no groups, so there are none to place rows into.")
    model, encoder = load_model(folder, record)
    table = encoder.open(source, settings)
    matrix = model.features(encoder.encode(table), table)
    if record.summary["verdict"] in ("unclear", "none"):
        say(f"The study's verdict is {record.summary['verdict']}: these groups may be cuts through one cloud.")
    for remark in encoder.remarks(table):
        say(remark)
    if not (usable := ~np.isnan(matrix).any(axis=1)).any():
        raise InputError(f"{table.source}: no row has a value in each of the study's columns.")
    rows, errors = np.flatnonzero(usable), None
    if lacking := encoder.lacking_errors(table, rows):
        say(f"Confidence does not allow for errors, since the table lacks: {listing(lacking)}.")
    elif encoder.data.errors:
        errors = encoder.errors(table, rows, model.voters.n_measures)
    placed = Placed.joined(
        model.predict_within_errors(matrix[rows[block]], None if errors is None else errors[block], int(block[0]))
        for block in np.array_split(np.arange(len(rows)), -(-len(rows) // BLOCK_ROWS))
    )
    names = model.names or [""] * (model.cluster.max() + 1)
    columns = result_columns(model, placed, names, np.where(usable, np.cumsum(usable) - 1, -1))
    if not model.names:  # an earlier release's study gives the columns that it gave then
        kept = list(columns)[: 2 + record.summary.get("n_levels", 0)]
        columns = {name: columns[name] for name in kept}
    return pa.table(id_column(*encoder.identify(table), columns) | columns)
