"""A study's table: where it comes from, what of it the study folder keeps, and whether it has changed."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from blindtune.config.loader import Config
from blindtune.contracts import Given
from blindtune.errors import InputError
from blindtune.features.encoder import Encoder
from blindtune.features.extract import extract_features
from blindtune.features.hints import file_hints
from blindtune.features.opening import example_table, open_table, with_columns
from blindtune.features.spec import Data
from blindtune.features.text_vectors import Embedder, Vectors
from blindtune.features.texts import Texts
from blindtune.maps.stored import IDS, ROWS, FittedRows, Rows
from blindtune.store.fits import digest
from blindtune.store.folder import ENCODER, GIVEN_INDEX, GIVEN_TABLE, StudyFolder
from blindtune.store.record import Record
from blindtune.tables.keeping import pandas_index, save_index, save_table
from blindtune.tables.numbers import Numbers
from blindtune.tables.table import Table

VECTORS = "_state/vectors.npz"
FEATURES_OF = "features of "
PIECES = "the pieces of words"


class Intake:
    def __init__(self, config: Config, given: Given) -> None:
        self._config, self._given = config, given
        data = config.section(Data)
        self._name = (data.path or "the data").rpartition("/")[2]
        if data.example and given.data is None:
            data = data.model_copy(update={"label": data.label or "label"})
        table = self._open()
        self._in_memory = None if given.data is None else table
        earlier = given.earlier if data.text else None
        stored = earlier.load_value(VECTORS, Vectors) if earlier else None
        is_format_2 = earlier is not None and PIECES not in earlier.require().fingerprint.inputs
        self.features = extract_features(table, data, Embedder(given.progress.say, stored, given.dry, is_format_2))
        if data.hints_path:
            hints = file_hints(config.path(data.hints_path), self.features.id_name, self.features.ids)
            self.features = replace(self.features, hints=hints)
        self._is_stored = self.features.vectors is stored

    def _open(self) -> Table:
        data, given = self._config.section(Data), self._given
        if given.data is not None:
            return with_columns(open_table(given.data, data), given.columns)
        if data.path is not None:
            return open_table(self._config.path(data.path), data)
        if data.example is not None:
            return example_table(data.example)
        raise self._config.error("data.path", "there is no table. Add data.path, or data.example.")

    def digests(self) -> dict[str, str]:
        own, table = self.features, self._in_memory
        pieces = own.encoder.coding.pieces if isinstance(own.encoder.coding, Texts) else None
        # Results come under the index, also where another column is the id.
        index = table.columns[table.index] if table and table.index and table.index != own.id_name else None
        return (
            ({} if index is None else {"index of the data": digest(_plain(index))})
            | {
                FEATURES_OF + self._name: digest(own.matrix, own.origin, own.names, own.errors),
                f"ids of {self._name}": digest(_plain(own.ids)),
                f"labels of {self._name}": digest(own.classes),
            }
            | ({f"batches of {self._name}": digest(own.batches)} if own.batches else {})
            | ({"the text model": own.vectors.model_digest} if own.vectors else {})
            | ({PIECES: digest(pieces.pieces)} if pieces else {})
        )

    def other_table(self, stored: Record) -> list[str]:
        names = [key.removeprefix(FEATURES_OF) for key in stored.fingerprint.inputs if key.startswith(FEATURES_OF)]
        return [f"the input was {name} and is now {self._name}" for name in names if name != self._name]

    def keep(self, folder: StudyFolder) -> None:
        if self._in_memory is not None:
            save_table(self._in_memory, folder.path / GIVEN_TABLE)
        if (index := pandas_index(self._given.data)) is not None:
            save_index(index, folder.path / GIVEN_INDEX)
        if self.features.vectors and not (self._is_stored and (folder.path / VECTORS).exists()):
            folder.save_value(VECTORS, self.features.vectors)

    def gives_stored_features(self, stored: Record, folder: StudyFolder) -> bool:
        """An earlier release may have made other features of the same table. The study's own encoder still does."""
        encoder, rows = folder.load_value(ENCODER, Encoder), folder.load_value(ROWS, Rows)
        if encoder is None or rows is None or encoder.study_format > 2 or len(rows.origin) != len(self.features.origin):
            return False
        if isinstance(encoder.coding, Texts):  # embedding them again would take long
            return False
        path = self._config.section(Data).path
        table = encoder.open(self._config.path(path)) if path else self.features.table
        places, first = np.unique(rows.origin, return_index=True)
        first, names = first[places >= 0], encoder.coding.names
        matrix, wanted = encoder.encode(table)[first], stored.fingerprint.inputs.get(FEATURES_OF + self._name)
        if not encoder.data.errors:
            return wanted == digest(matrix, rows.origin, names, None)
        # The errors are as wide as the measures, whose number the encoder does not hold.
        errors = encoder.errors(table, first, len(names))
        return any(wanted == digest(matrix, rows.origin, names, errors[:, :n].copy()) for n in range(len(names), 0, -1))

    def changed_since_format_1(self, stored: Record, folder: StudyFolder) -> list[str]:
        """Its digests are of features that are no longer computed, so the table is held against its stored rows."""
        if stored.status != "complete":
            return []
        fitted, rows = folder.load_value("fitted_rows.npz", FittedRows), folder.load_value(ROWS, Rows)
        if fitted is None or rows is None or not (folder.path / IDS).exists():
            return ["the rows that it stored are missing or damaged"]
        table, ids = self._open(), pyarrow.parquet.read_table(folder.path / IDS)
        kept = np.arange(len(table))
        if len(kept) > len(rows.origin):  # it passed over lines of nothing but delimiters
            kept = np.flatnonzero(np.any([np.array(table.texts(name)) != "" for name in table.columns], axis=0))
        if len(kept) != len(rows.origin) or not self._holds(table, kept[fitted.rows], fitted.X):
            return [f"features of {self._name} changed"]
        label = self.features.encoder.data.label
        classes = label and np.array(table.texts(table.require(label, "data.label")), object)[kept].tolist()
        same = {
            "ids": ids.column_names == ["row"] or _plain(self.features.ids.take(kept)) == _plain(ids.column(0)),
            "labels": digest(classes) in stored.fingerprint.inputs.values(),
        }
        return [f"{what} of {self._name} changed" for what, own in same.items() if not np.all(own)]

    def _holds(self, table: Table, rows: np.ndarray, scaled: np.ndarray) -> bool:
        """Whether each scaled column is a column of the table but for its scale, and the table has no new measure."""
        if self.features.kind == "measures" and self.features.n_measures > scaled.shape[1]:
            return False
        asked = [table.require(name, "data.columns") for name in self._config.section(Data).columns]
        numbers, columns = Numbers(table), []
        for name in asked or table.columns:
            with suppress(InputError):
                if (values := numbers.read(name)) is not None:
                    columns.append(values[rows])
        in_order = iter(columns)
        return all(any(_is_rescaled(values, own) for values in in_order) for own in scaled.T)


def _is_rescaled(values: np.ndarray, scaled: np.ndarray) -> bool:
    known = ~np.isnan(values)
    if not known.any():
        return False
    before, after = (own[known].astype(np.float64) for own in (values, scaled))
    slope = np.ptp(after) / (np.ptp(before) or 1)
    # Both were rounded to float32.
    rounding = 1e-6 * (np.abs(after).max() + min(slope * np.abs(before).max(), 1e4 * np.ptp(after)))
    return bool(np.abs((before - before.min()) * slope + after.min() - after).max() <= rounding)


def _plain(ids: pa.ChunkedArray) -> Any:
    return ids.to_numpy() if pa.types.is_integer(ids.type) else list(map(str, ids.to_pylist()))
