"""Placing rows into groups that were found without them: the rest of a large table, or a new one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from blindtune.constants import ERROR_DRAWS
from blindtune.errors import InputError, listing
from blindtune.features.encoder import Encoder
from blindtune.features.spec import Data
from blindtune.maps.placing import ANCHORS
from blindtune.maps.stored import by_input_row, id_column
from blindtune.model import Json, Value
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.modes.cluster.placing import nearest_known, place
from blindtune.store.folder import ENCODER, StudyFolder
from blindtune.store.record import Record

MODEL = "_state/groups.npz"
BLOCK_ROWS = 20_000


class Known(Value):
    """The groups of the rows that vote."""

    labels: np.ndarray
    """At the finest level."""
    confidence: np.ndarray
    reach: np.ndarray
    tree: np.ndarray | None = None
    """For each level, the group that holds each group of the finest level; and last -1, for noise."""
    level: int = 1

    def recommended(self, finest: np.ndarray) -> np.ndarray:
        return finest if self.tree is None else self.tree[self.level - 1][finest]

    def at_recommended_level(self) -> "Known":
        groups = self.recommended(np.append(np.arange(len(self.reach) - 1), -1))
        np.maximum.at(reach := np.zeros(groups.max() + 2), groups, self.reach)
        return Known(labels=groups[self.labels], confidence=self.confidence, reach=reach)


class Model(Known):
    """What `apply` needs. The defaults are those of format 1, whose rows are stored prepared."""

    matrix: np.ndarray
    preparation: str = "none"
    n_measures: int = 0
    n_fitted: int | None = None
    """The first rows, on which the preparation is fitted. Those of rare groups follow."""


class Scaling(Value):
    """Format 1 kept this with the model, in place of an encoder."""

    names: list[str]
    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray


class Placed(Value):
    labels: np.ndarray
    confidence: np.ndarray
    anchors: np.ndarray
    distances: np.ndarray
    """To the farthest voter."""


def place_rows(points: np.ndarray, known_points: np.ndarray, known: Known, metric: str) -> Placed:
    indices, distances = nearest_known(points, known_points, metric)
    labels, weights = place((indices, distances), known.labels, known.reach)
    backing = weights * (known.recommended(known.labels[indices]) == known.recommended(labels)[:, None])
    confidence = (backing * known.confidence[indices]).sum(axis=1).astype(np.float32)
    return Placed(labels=labels, confidence=confidence, anchors=indices[:, :ANCHORS], distances=distances[:, -1])


def kept_within_errors(
    block: tuple[np.ndarray, ...], preparation: Any, known_points: np.ndarray, known: Known, metric: str, seed: int
) -> np.ndarray:
    """`block` holds rows, their errors and their groups. Gives the share of draws within the errors that keep those."""
    (rows, errors, labels), rng = block, np.random.default_rng(seed)
    kept = np.zeros(len(rows), np.float32)
    for _ in range(ERROR_DRAWS):
        drawn = rows.copy()
        drawn[:, : errors.shape[1]] += errors * rng.standard_normal(errors.shape, np.float32)
        nearest = nearest_known(prepared(preparation, drawn), known_points, metric)
        kept += (place(nearest, known.labels, known.reach)[0] == labels) & (labels >= 0)
    return kept / ERROR_DRAWS


def level_columns(tree: np.ndarray, finest: np.ndarray) -> dict[str, np.ndarray]:
    return {f"level_{number}": groups[finest] for number, groups in enumerate(tree, 1)}


def apply_study(
    folder: StudyFolder, record: Record, source: Any, settings: Json, say: Callable[[str], None]
) -> pa.Table:
    if record.summary["verdict"] == "none" or not record.summary["n_groups"]:
        raise InputError(f"{folder.path} found no groups, so there are none to place rows into.")
    model, encoder = folder.load_value(MODEL, Model), folder.load_value(ENCODER, Encoder)
    if scaling := folder.load_value(MODEL, Scaling):
        encoder = Encoder.of_numbers(record.section(Data), **dict(scaling))
    if model is None or encoder is None:
        name = MODEL if model is None else ENCODER
        raise InputError(f"{folder.path / name} is missing or damaged. Write it again with `blindtune resume`.")
    table = encoder.open(source, settings)
    matrix = encoder.encode(table)
    if record.summary["verdict"] == "unclear":
        say("The study's verdict is unclear: these groups may be cuts through one cloud.")
    for remark in encoder.remarks(table):
        say(remark)
    if not (usable := ~np.isnan(matrix).any(axis=1)).any():
        raise InputError(f"{table.source}: no row has a value in each of the study's columns.")
    with threadpool_limits(1):  # as in the study, so that its own rows get their own groups
        preparation = fit_preparation(model.preparation, model.matrix[: model.n_fitted], model.n_measures)
        known = prepared(preparation, model.matrix)
    rows, metric = np.flatnonzero(usable), encoder.data.metric or "euclidean"
    blocks = np.array_split(np.arange(len(rows)), -(-len(rows) // BLOCK_ROWS))
    placed = [place_rows(prepared(preparation, matrix[rows[own]]), known, model, metric) for own in blocks]
    finest = np.concatenate([own.labels for own in placed])
    confidence = np.concatenate([own.confidence for own in placed])
    if lacking := encoder.lacking_errors(table, rows):
        say(f"Confidence does not allow for errors, since the table lacks: {listing(lacking)}.")
    elif encoder.data.errors:
        errors, groups = encoder.errors(table, rows, model.n_measures), model.at_recommended_level()
        for own in blocks:
            block = matrix[rows[own]], errors[own], model.recommended(finest[own])
            confidence[own] = kept_within_errors(block, preparation, known, groups, metric, int(own[0]))

    levels = {} if model.tree is None else level_columns(model.tree, finest)
    columns = {"cluster": model.recommended(finest), "confidence": confidence.round(3)} | levels
    origin = np.where(usable, np.cumsum(usable) - 1, -1)
    return pa.table(
        id_column(*encoder.identify(table)) | {name: by_input_row(origin, own) for name, own in columns.items()}
    )
