"""What the map can be coloured by. Each has a value for every row that the page holds."""

import base64
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.features.columns import Column, Columns
from blindtune.features.counts import logged, usual_depth
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.tables.table import Counts

NAME_LENGTH = 80


class Shade(Value):
    title: str
    values: str
    """See `packed`. Where there are `names`, the places in them, and -1 for none."""
    names: list[str] | None = None
    kind: Literal["result", "column", "date", "gene", "word"] = "result"


def packed(values: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(values.astype("<f4").tobytes(), 1)).decode()


def label_shade(classes: Sequence[str], rows: np.ndarray) -> Shade:
    import pandas as pd

    texts = pd.Series(classes).iloc[rows].str[:NAME_LENGTH]
    codes, names = pd.factorize(texts.mask(texts == ""), sort=True)
    return Shade(title="label", values=packed(codes), names=names.tolist())


def source_of(features: Features) -> dict[str, str]:
    """For each name that a marker of a category may have, its column."""
    coding = features.encoder.coding
    columns = coding.columns if isinstance(coding, Columns) else []
    return {
        f"{negation}{own.name} = {level}": own.name
        for own in columns
        for level in own.levels
        for negation in ("", "not ")
    }


def feature_shades(features: Features, rows: np.ndarray, markers: Sequence[str], most: int) -> Iterator[Shade]:
    """The markers, and where the table has ordinary columns, the others too."""
    if features.texts:
        return _words([features.texts[own] for own in features.origin[rows]], markers[:most])
    if features.counts:
        return _genes(features.counts, rows, markers[:most])
    coding = features.encoder.coding
    assert isinstance(coding, Columns)
    places: dict[str, list[int]] = {}
    for place, number in enumerate(coding.blocks):
        column = coding.columns[number]
        places.setdefault(column.name if column.kind == "category" else features.names[place], []).append(place)
    others = [] if features.kind == "directions" else places
    names, blocks = [name for name in dict.fromkeys([*markers, *others]) if name in places][:most], coding.blocks
    return (
        _column(
            name, coding.columns[blocks[places[name][0]]], features.matrix[np.ix_(features.origin[rows], places[name])]
        )
        for name in names
    )


def _words(texts: list[str], words: Sequence[str]) -> Iterator[Shade]:
    lowered = pc.utf8_lower(pa.array(texts, pa.large_string()))
    for word in words:
        found = pc.match_substring_regex(lowered, rf"(?:^|[^\pL\pN_]){re.escape(word)}(?:$|[^\pL\pN_])")
        yield Shade(title=word, values=packed(np.array(found) - 1), names=["has the word"], kind="word")


def _genes(counts: Counts, rows: np.ndarray, genes: Sequence[str]) -> Iterator[Shade]:
    places, depth = list(map(counts.genes.index, genes)), usual_depth(counts.matrix)
    blocks = np.array_split(rows, 1 + len(rows) // 2_000)
    values = np.vstack([logged(counts.matrix[own], depth)[:, places].toarray() for own in blocks])
    for gene, own in zip(genes, values.T, strict=True):
        yield Shade(title=gene, values=packed(own.round(2)), kind="gene")


def _column(name: str, column: Column, encoded: np.ndarray) -> Shade:
    values = encoded.astype(float) * column.unit + column.offset
    if column.kind == "category":
        present = values.max(axis=1) > 0.5
        codes = present if len(column.levels) == 2 else np.where(present, values.argmax(axis=1), -1)
        return Shade(title=name, values=packed(codes), names=column.levels, kind="column")
    # The encoding is in float32, so a 0 comes back as a speck beside the offset.
    values[np.abs(values) < 1e-6 * abs(column.offset)] = 0
    return Shade(title=name, values=packed(values[:, 0]), kind="date" if column.kind == "date" else "column")
