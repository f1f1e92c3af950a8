"""What the map can be coloured by, and what it tells of a row. `rows` are always those of the input that it holds."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from blindtune.explorer.packing import Packed, cell_texts, pack_cells, pack_numbers
from blindtune.features.columns import Column
from blindtune.features.counts import in_blocks, logged, usual_depth
from blindtune.features.describing.columns import columns_by_variable, input_values
from blindtune.features.extract import Features
from blindtune.features.words import words_in
from blindtune.model import Value
from blindtune.reporting.drawing import shortened
from blindtune.tables.table import Counts

NAME_LENGTH = 200
RAMP_STEPS = 10
MOST_GENES_OR_WORDS = 1_000
MOST_COLUMNS = 200
Kind = Literal["level", "result", "column", "gene", "word"]


class Shade(Value):
    title: str
    kind: Kind
    codes: Packed
    """For each row: its group, its place in `names`, or else its step on the ramp of colours. -1 for none."""
    names: list[str] | None = None
    ends: tuple[str, str] | None = None
    """What the ends of the ramp stand for."""
    cells: Packed | None = None
    """Beside a ramp, each row's cell as the input has it, if the page has room."""


class Offer(NamedTuple):
    """A shade, and the cells that it is to get if there is room for them."""

    shade: Shade
    cells: pa.ChunkedArray | None = None

    def with_cells(self) -> Shade:
        return self.shade if self.cells is None else self.shade.model_copy(update={"cells": pack_cells(self.cells)})


def class_shade(title: str, kind: Kind, texts: Sequence[str]) -> Shade:
    """The commonest classes come first, and so get the colours that are easiest to tell apart."""
    import pandas as pd

    cells = pd.Series(texts, dtype=object)
    names = cells[cells != ""].value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable").index
    codes = pack_numbers(names.get_indexer(cells))
    return Shade(title=title, kind=kind, codes=codes, names=[shortened(name, NAME_LENGTH) for name in names])


def ramp_shade(title: str, kind: Kind, values: np.ndarray, cells: pa.ChunkedArray | None = None) -> Offer:
    """The ramp spans all but the outer hundredths of the values. Without `cells`, the values stand for them."""
    cells = pa.chunked_array([values]) if cells is None else cells
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return Offer(Shade(title=title, kind=kind, codes=pack_numbers(np.full(len(values), -1)), ends=("", "")), cells)
    ordered = np.sort(values[known])
    trimmed = ordered[[len(known) // 100, -1 - len(known) // 100]]
    ends = [np.argmax(values == end) for end in (trimmed if np.ptp(trimmed) else ordered[[0, -1]])]
    steps = ((values - values[ends[0]]) / (np.ptp(values[ends]) or 1)).clip(0, 1) * (RAMP_STEPS - 1)
    codes = pack_numbers(np.nan_to_num(steps.round(), nan=-1).astype(int))
    return Offer(Shade(title=title, kind=kind, codes=codes, ends=tuple(cell_texts(cells.take(ends)))), cells)


def shade_titles(features: Features) -> dict[str, str]:
    """For each column of the matrix, the shade that shows it. That of a gene or a word has its name."""
    columns = {} if features.counts else columns_by_variable(features)
    return {name: name if column.kind == "vector" else column.name for name, column in columns.items()}


def feature_shades(features: Features, rows: np.ndarray, markers: Sequence[str]) -> Iterator[Offer]:
    """Those with the titles in `markers`, and then the other columns of an ordinary table."""
    if features.texts:
        return _words([features.texts[row] for row in features.origin[rows]], markers[:MOST_GENES_OR_WORDS])
    if features.counts:
        return _genes(features.counts, rows, markers[:MOST_GENES_OR_WORDS])
    columns = dict(zip(shade_titles(features).values(), columns_by_variable(features).values(), strict=True))
    others = [] if features.kind == "directions" else list(columns)[:MOST_COLUMNS]
    return (_column(features, title, columns[title], rows) for title in dict.fromkeys([*markers, *others]))


def _words(texts: Sequence[str], words: Sequence[str]) -> Iterator[Offer]:
    rows_with: dict[str, list[int]] = {word: [] for word in words}
    for row, text in enumerate(texts if words else ()):
        for word in rows_with.keys() & words_in(text):
            rows_with[word].append(row)
    for word, rows in rows_with.items():
        codes = np.full(len(texts), -1)
        codes[rows] = 0
        yield Offer(Shade(title=word, kind="word", codes=pack_numbers(codes), names=["has the word"]))


def _genes(counts: Counts, rows: np.ndarray, genes: Sequence[str]) -> Iterator[Offer]:
    """Coloured by the logarithm of the count for the cell's depth, as the groups were; the cell is the count itself."""
    from scipy import sparse

    places, depth = list(map(counts.genes.index, genes)), usual_depth(counts.matrix)
    blocks = (counts.matrix[part] for part in in_blocks(rows))
    pairs = [(block[:, places], logged(block, depth)[:, places]) for block in blocks]
    stored, normalised = (sparse.vstack(parts, "csc") for parts in zip(*pairs, strict=True))
    for place, gene in enumerate(genes):
        cells = pa.chunked_array([stored[:, [place]].toarray().ravel()])
        shade, _ = ramp_shade(gene, "gene", normalised[:, [place]].toarray().ravel())
        yield Offer(shade.model_copy(update={"ends": ("least", "most")}), cells)


def _column(features: Features, title: str, column: Column, rows: np.ndarray) -> Offer:
    if column.kind == "vector":  # one coordinate of a vector is worth a colour, but not the room for its digits
        values = features.matrix[:, features.names.index(title)][features.origin[rows]]
        return Offer(ramp_shade(title, "column", values).shade)
    cells = features.table.columns[column.name].take(rows)
    if column.kind in ("category", "flag"):
        return Offer(class_shade(title, "column", cell_texts(cells)))
    return ramp_shade(title, "column", input_values(features, column)[rows, 0], cells)
