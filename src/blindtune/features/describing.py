"""What sets each group apart, ranked by effect size: after clustering, p-values would mislead."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindtune.features.columns import Column, Columns
from blindtune.features.counts import in_blocks, logged, usual_depth
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.tables.table import Counts

MARKERS = 10
EXAMPLES = 3
RARE = 0.1


class Marker(Value):
    feature: str
    effect: float
    """The group's mean less that of the other rows: in standard deviations, or for a word as a share of texts."""
    text: str
    """For the report, such as "median 5.1 (others 3.2)"."""


class Description(Value):
    name: str
    markers: list[Marker]
    examples: list[str] = []
    """The most typical texts."""


@dataclass(frozen=True)
class _Found:
    marker: Marker
    word: str
    """What it adds to the group's name."""


def describe(features: Features, labels: np.ndarray) -> list[Description]:
    """One for each group. `labels` gives the group of each row of `features.matrix`, or -1."""
    if labels.max() < 0:
        return []
    if features.texts:
        found, length = _by_words(features.texts, labels), 3
    elif features.counts:
        found, length = _by_genes(features.counts, np.where(features.origin < 0, -1, labels[features.origin])), 3
    else:
        found, length = _by_columns(features, labels, features.origin[features.origin >= 0]), 2
    groups = list(found)
    names = _names([[own.word for own in group] for group in groups], length)
    return [
        Description(name=name, markers=[own.marker for own in group], examples=_typical(features, labels == number))
        for number, (name, group) in enumerate(zip(names, groups, strict=True))
    ]


def _typical(features: Features, members: np.ndarray) -> list[str]:
    if not features.texts or not members.any():
        return []
    vectors = features.matrix[members].astype(float)
    nearness = (vectors * vectors.mean(axis=0)).sum(axis=1)
    return [features.texts[row] for row in np.flatnonzero(members)[np.argsort(-nearness, kind="stable")[:EXAMPLES]]]


def _names(words: list[list[str]], least: int) -> list[str]:
    """Each group's first words, and more of them where two groups would have the same."""
    lengths = [least] * len(words)
    for _ in range(3):
        counts = Counter(frozenset(own[:length]) for own, length in zip(words, lengths, strict=True))
        lengths = [length + (counts[frozenset(own[:length])] > 1) for own, length in zip(words, lengths, strict=True)]
    names = [", ".join(own[:length]) or "group" for own, length in zip(words, lengths, strict=True)]
    return [f"{name} ({group})" if names.count(name) > 1 else name for group, name in enumerate(names)]


class _Moments:
    """Of every column, in each group and in the other rows. `blocks` are the rows in order, dense or sparse."""

    def __init__(self, blocks: Iterable[Any], labels: np.ndarray, weights: np.ndarray | None = None) -> None:
        from scipy import sparse

        weights = np.ones(len(labels)) if weights is None else weights.astype(float)
        members = sparse.csc_array((weights, (labels + 1, np.arange(len(labels)))))
        sums, start = np.zeros(()), 0
        for block in blocks:
            own, start = members[:, start : start + block.shape[0]], start + block.shape[0]
            parts = (own @ values for values in (block, block**2, block > 0))
            sums = sums + np.array([part.toarray() if sparse.issparse(part) else part for part in parts])
        sizes, total = members.sum(axis=1)[1:, None], sums.sum(axis=1, keepdims=True)
        inside = sums[:, 1:] / np.maximum(sizes, 1)
        outside = (total - sums[:, 1:]) / np.maximum(weights.sum() - sizes, 1)
        mean, square, _ = total / weights.sum()
        self.shifts = (inside[0] - outside[0]) * (sizes > 0)
        self.effects = self.shifts / np.sqrt(np.maximum(square - mean**2, 1e-60))
        self.spreads = np.sqrt(np.abs(inside[1] - inside[0] ** 2 + outside[1] - outside[0] ** 2) / 2)
        """Pooled over the group and the other rows."""
        self.shares = np.stack([inside[2], outside[2]], axis=-1)
        """Of the rows where the column is above 0."""


def _present(names: Sequence[str], effects: np.ndarray, moments: _Moments, rows: str) -> Iterator[list[_Found]]:
    for effect, share, shift in zip(effects, moments.shares, moments.shifts, strict=True):
        strongest = [n for n in np.argsort(-effect, kind="stable")[:MARKERS] if effect[n] > 0]
        # Where most others have it too, the shares do not show what sets the group apart.
        texts = (
            f"in {share[n, 0]:.0%} of {rows} (others {share[n, 1]:.0%})"
            + f", and {number(shift[n])} higher in log counts" * (rows == "cells" and bool(share[n, 1] > 0.5))
            for n in strongest
        )
        yield [
            _Found(Marker(feature=names[n], effect=round(float(effect[n]), 3), text=text), names[n])
            for n, text in zip(strongest, texts, strict=True)
        ]


def _by_genes(counts: Counts, labels: np.ndarray) -> Iterator[list[_Found]]:
    """Cohen's d of the log counts. The floor keeps a gene that hardly any cell has from leading by its tiny spread."""
    depth = usual_depth(counts.matrix)
    moments = _Moments((logged(block, depth) for block in in_blocks(counts.matrix)), labels)
    return _present(counts.genes, moments.shifts / (moments.spreads + 0.5), moments, "cells")


def _by_words(texts: list[str], labels: np.ndarray) -> Iterator[list[_Found]]:
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(binary=True, stop_words="english", max_features=20_000, dtype=np.float64)
    try:
        moments = _Moments([csr_array(counter.fit_transform(texts))], labels)
    except ValueError:  # no text has a word
        return iter([[]] * (labels.max() + 1))
    return _present(counter.get_feature_names_out(), moments.shifts, moments, "texts")


def _by_columns(features: Features, labels: np.ndarray, rows: np.ndarray) -> Iterator[list[_Found]]:
    matrix, coding = features.matrix, features.encoder.coding
    assert isinstance(coding, Columns)
    blocks = (block.astype(float) for block in np.array_split(matrix, 1 + matrix.size // 2_000_000))
    moments = _Moments(blocks, labels, np.bincount(rows))
    sources = [coding.columns[number] for number in coding.blocks]
    others = rows[:: 1 + len(rows) // 50_000]
    for group, effect in enumerate(moments.effects):
        inside, outside = rows[labels[rows] == group], others[labels[others] != group]
        # That a group lacks one of many categories says little, and so does one that hardly any of its rows have.
        telling = [
            n
            for n in np.argsort(-np.abs(effect), kind="stable")
            if len(sources[n].levels) < 3 or (effect[n] > 0 and moments.shares[group, n, 0] >= RARE)
        ]
        yield [
            _column_marker(sources[n], features.names[n], effect[n], matrix[inside, n], matrix[outside, n])
            for n in telling[: MARKERS * bool(len(inside))]
        ]


def _column_marker(column: Column, name: str, effect: float, *sides: np.ndarray) -> _Found:
    """`sides` are the encoded values in the group and in the other rows."""
    sides = tuple(own.astype(float) * column.unit for own in sides if len(own))
    if column.kind in ("category", "flag"):
        high = effect > 0 or len(column.levels) > 2
        shown = [f"{np.mean((own != 0) == high):.0%}" for own in sides]
        if column.kind == "category":
            word = name if high else f"{column.name} = {column.levels[0]}" if len(column.levels) == 2 else f"not {name}"
        else:
            value = number(column.offset + sides[0].max() * high)
            word = name if high and value == "1" else f"no {name}" if value == "0" else f"{name} = {value}"
        text = f"{shown[0]} of rows"
        name, effect = (word, abs(effect)) if column.kind == "category" else (name, effect)
        text = f"{word} in {text}" if column.kind == "flag" else text
    else:
        medians = [np.median(own) + column.offset for own in sides]
        is_date = column.kind == "date"
        shown = [str(np.datetime64(int(own + 1e-3), "D")) if is_date else number(own) for own in medians]
        word = f"{(('low', 'high'), ('early', 'late'))[is_date][int(effect > 0)]} {name}"
        text = f"median {shown[0]}"
    text += "".join(f" (others {own})" for own in shown[1:])
    return _Found(Marker(feature=name, effect=round(float(effect), 3), text=text), word)


def number(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
