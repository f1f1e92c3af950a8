"""From a table to the matrix that is searched."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from blindtune.errors import InputError
from blindtune.features.axes import fit_axes
from blindtune.features.batches import Batches, Method, fit_correction, study_batches
from blindtune.features.coding import Encoded, Kind
from blindtune.features.count_columns import with_counts
from blindtune.features.counts import encode_counts
from blindtune.features.encoder import Encoder
from blindtune.features.excluding import excluded_names
from blindtune.features.hints import column_hints
from blindtune.features.repeats import distinct_rows
from blindtune.features.spec import Data
from blindtune.features.tabular import encode_table
from blindtune.features.text_vectors import Embedder, Vectors
from blindtune.features.texts import encode_texts
from blindtune.limits import MIN_ROWS
from blindtune.tables.table import Counts, Table

NO_CLASS = ("", "NA", "N/A", "n/a", "nan", "NaN", "<NA>", "NULL", "#N/A")


@dataclass(frozen=True)
class Features:
    matrix: np.ndarray
    """The distinct usable rows in the order of their first appearance: float32, encoded but not scaled."""
    names: list[str]
    kind: Kind
    """What the first `n_measures` columns are. Only "measures" are standardised by default."""
    n_measures: int
    """The leading columns, which a preparation may rescale. The others are weighted to stand beside them."""
    errors: np.ndarray | None
    """Standard deviations, in the shape of the measures; 0 for a measure that has none."""
    origin: np.ndarray
    """For each input row, its row in `matrix`; -1 if it was left out."""
    id_name: str
    ids: pa.ChunkedArray
    classes: list[str] | None
    """The label column, for each input row; "" where there is no label."""
    encoder: Encoder
    roles: dict[str, list[str]]
    """The table's columns, by what they were taken as."""
    notes: list[str]
    libraries: tuple[str, ...]
    texts: list[str] | None
    """In a study of texts, that of each row of `matrix`."""
    vectors: Vectors | None
    counts: Counts | None
    """The genes of each input row, where there are any."""
    table: Table
    """The input as it was read, and no copy of it. It can be large: take the rows that you need, then convert them."""
    used: str = ""
    """What the features are, in a few words."""
    hints: dict[int, str] | None = None
    """The known class of some input rows."""
    batches: Batches | None = None
    uncorrected: np.ndarray | None = None
    """Where `matrix` was corrected for the batches, what it was before."""

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Where each distinct row first stands in the input."""
        distinct, first = np.unique(self.origin, return_index=True)
        return first[distinct >= 0]

    @property
    def hinted_rows(self) -> np.ndarray:
        """The distinct rows that have a hint."""
        return np.setdiff1d(self.origin[list(self.hints or ())], [-1])

    @property
    def batch_codes(self) -> np.ndarray:
        """Of the distinct rows. Without batches, all are in one."""
        return self.batches.codes[self.first_rows] if self.batches else np.zeros(len(self.matrix), int)

    def corrected(self, method: Method) -> "Features":
        """With the measures moved so that the batches meet. The encoder then moves new rows in the same way."""
        if method == "none" or self.batches is None:
            return self
        measures, batches = self.matrix[:, : None if self.texts else self.n_measures], self.batches.names
        with threadpool_limits(1):
            correction = fit_correction(method, measures, batches, self.batch_codes, self.kind == "measures")
            matrix = correction.apply(self.matrix, batches, self.batch_codes)
        encoder = self.encoder.model_copy(update={"correction": correction})
        return replace(self, matrix=matrix, encoder=encoder, uncorrected=self.matrix)


def extract_features(table: Table, data: Data, embedder: Embedder | None = None) -> Features:
    excluded, matches = excluded_names(table, data.exclude)
    data = data.model_copy(update={"exclude": excluded})
    reserved = _reserved(table, data)
    if len(table) < MIN_ROWS:
        raise InputError(f"{table.source}: {len(table)} rows; at least {MIN_ROWS} distinct rows are needed.")
    if not (data.text or table.counts or table.reduced):
        table = with_counts(table, data, reserved)
    with threadpool_limits(1):  # more threads would change the last digits
        encoded, vectors = _encode(table, data, reserved, embedder or Embedder())
        axes = fit_axes(table, encoded.roles["components"]) if "components" in encoded.roles else None
        usable = np.flatnonzero(~np.isnan(encoded.matrix[:, 0]))
        matrix = encoded.matrix if len(usable) == len(table) else encoded.matrix[usable]
        first, inverse = distinct_rows(matrix) if len(usable) else (usable, usable)
    if len(first) < MIN_ROWS:
        raise InputError(f"{table.source}: {len(first)} distinct usable rows; at least {MIN_ROWS} are needed.")
    origin = np.full(len(table), -1, np.int32)
    origin[usable] = inverse

    notes = [
        *table.remarks,
        f"Using {len(usable):,} of {len(table):,} rows and {encoded.used}.",
        *matches,
        *encoded.notes,
    ]
    if repeats := len(usable) - len(first):
        notes.append(
            f"Rows that repeat another, exactly or but for rounding: {repeats:,}. "
            "Each is fitted once, and shares its twin's result."
        )
    # New rows are read from the same part of their file.
    data = data.model_copy(update={"obsm": table.form.obsm, "layer": table.form.layer})
    encoder = Encoder(data=data, coding=encoded.coding, axes=axes, study_format=3)
    return Features(
        matrix[first] if repeats else matrix,
        encoded.names,
        encoded.kind,
        encoded.n_measures,
        encoder.errors(table, usable[first], encoded.n_measures) if data.errors else None,
        origin,
        *encoder.identify(table),
        _classes(table, data.label) if data.label else None,
        encoder,
        encoded.roles,
        notes,
        ("pyarrow", "pandas", *table.libraries, *encoded.libraries),
        np.array(encoded.coding.read(table), object)[usable[first]].tolist() if data.text else None,
        vectors,
        table.counts,
        table,
        used=encoded.used,
        hints=column_hints(table, data.hints) if data.hints else None,
        batches=study_batches(table, data.batch) if data.batch else None,
    )


def _encode(
    table: Table, data: Data, reserved: dict[str, str], embedder: Embedder
) -> tuple[Encoded[Any], Vectors | None]:
    if data.text:
        return encode_texts(table, table.require(data.text, "data.text"), data.text_model, embedder)
    if table.counts and not table.reduced:
        embedder.say(f"Preparing the counts of {len(table):,} cells and {len(table.counts.genes):,} genes.")
        return encode_counts(table, table.scaled or table.counts, data), None
    return encode_table(table, data, reserved), None


def _reserved(table: Table, data: Data) -> dict[str, str]:
    """The columns that are no features, each with the reason."""
    stated = {
        "errors": ("stated as errors", data.errors.values()),
        "exclude": ("excluded", () if table.counts and not table.reduced else data.exclude),
        "batch": ("the batch", filter(None, [data.batch])),
        "hints": ("the hints", filter(None, [data.hints])),
        "label": ("the label", filter(None, [data.label])),
        "id": ("the id", filter(None, [data.id])),
    }
    by_format = dict.fromkeys(table.bookkeeping, "the instrument's bookkeeping") | {table.index or "": "the index"}
    by_format |= dict.fromkeys(table.annotations, "in obs")
    return {name: why for name, why in by_format.items() if name not in data.columns} | {
        table.require(name, f"data.{key}"): why for key, (why, names) in stated.items() for name in names
    }


def _classes(table: Table, label: str) -> list[str]:
    return ["" if text in NO_CLASS else text for text in table.texts(table.require(label, "data.label"))]
