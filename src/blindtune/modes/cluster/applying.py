"""A finished study's model, put to work on another table."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, listing
from blindtune.features.encoder import Encoder
from blindtune.maps.stored import by_input_row, id_column
from blindtune.model import Json
from blindtune.modes.cluster.migrations.models import earlier_model
from blindtune.modes.cluster.model import MODEL, ClusterModel, Placed
from blindtune.modes.cluster.screening import Screened, Screening
from blindtune.new_rows.baseline import BASELINE, Baseline, NewRows
from blindtune.new_rows.drift import Drift
from blindtune.new_rows.unseen import absent_genes, unseen_categories
from blindtune.store.folder import ENCODER, StudyFolder
from blindtune.store.record import Record
from blindtune.tables.table import Table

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
) -> tuple[pa.Table, Callable[[], Drift] | None]:
    """The result for each row, and a function that measures the drift. Earlier releases kept no baseline for that."""
    if not record.summary["n_groups"]:
        raise InputError(f"{folder.path} found no groups, so there are none to place rows into.")
    model, encoder = load_model(folder, record)
    folder.require_intact(record, BASELINE)
    baseline = folder.load_value(BASELINE, Baseline) if BASELINE in record.files else None
    table = encoder.open(source, settings)
    matrix = model.features(encoder.encode(table), table)
    for remark in _remarks(record, encoder, table):
        say(remark)
    if not (usable := ~np.isnan(matrix).any(axis=1)).any():
        raise InputError(f"{table.source}: no row has a value in each of the study's columns.")
    rows, origin = np.flatnonzero(usable), np.where(usable, np.cumsum(usable) - 1, -1)
    errors = None
    if lacking := encoder.lacking_errors(table, rows):
        say(f"Confidence does not allow for errors, since the table lacks: {listing(lacking)}.")
    elif encoder.data.errors:
        errors = encoder.errors(table, rows, model.voters.n_measures)

    def with_ids(columns: dict[str, pa.Array]) -> pa.Table:
        return pa.table(id_column(*encoder.identify(table), columns) | columns)

    if baseline is None:
        placed = Placed.joined(model.predict_within_errors(*block) for _, block in _blocks(matrix, rows, errors))
        return with_ids(_earlier_columns(record, model, placed, origin)), None
    screening, unseen = Screening.of(model, encoder, baseline), unseen_categories(encoder, table)
    screened = Screened.joined(screening.place(*block, unseen[part]) for part, block in _blocks(matrix, rows, errors))
    columns = result_columns(model, screened, model.names, origin) | {"novelty": by_input_row(origin, screened.novelty)}
    new = NewRows(table, matrix[:, model.voters.columns], rows, model.cluster[screened.leaves], screened.novelty)
    return with_ids(columns), partial(baseline.compare, new, encoder, screening.scale)


def _remarks(record: Record, encoder: Encoder, table: Table) -> Iterator[str]:
    if record.summary["verdict"] in ("unclear", "none"):
        yield f"The study's verdict is {record.summary['verdict']}: these groups may be cuts through one cloud."
    yield from encoder.remarks(table)
    if absent := absent_genes(encoder, table):
        yield f"The table lacks {len(absent):,} of the study's variable genes, which count as 0: {listing(absent)}."


def _blocks(
    matrix: np.ndarray, rows: np.ndarray, errors: np.ndarray | None
) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, np.ndarray | None, int]]]:
    """Some of the `rows` at a time, with their features, their errors and a seed."""
    for block in np.array_split(np.arange(len(rows)), -(-len(rows) // BLOCK_ROWS)):
        yield rows[block], (matrix[rows[block]], None if errors is None else errors[block], int(block[0]))


def _earlier_columns(record: Record, model: ClusterModel, placed: Placed, origin: np.ndarray) -> dict[str, pa.Array]:
    """An earlier release's study gives the columns that it gave then."""
    columns = result_columns(model, placed, [""] * (model.cluster.max() + 1), origin)
    return dict(list(columns.items())[: 2 + record.summary.get("n_levels", 0)])
