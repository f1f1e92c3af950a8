"""What sets each group apart, ranked by effect size: after clustering, p-values would mislead."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindtune.features.columns import Column, Columns
from blindtune.features.extract import Features
from blindtune.model import Value

MARKERS = 10
IN_NAME = 2


class Marker(Value):
    feature: str
    effect: float
    """The group's mean less that of the other rows, in standard deviations of all rows."""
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
    rows = features.origin[features.origin >= 0]
    found = list(_by_columns(features, labels, rows))
    names = _names([[own.word for own in group] for group in found], IN_NAME)
    return [
        Description(name=name, markers=[own.marker for own in group]) for name, group in zip(names, found, strict=True)
    ]


def _names(words: list[list[str]], least: int) -> list[str]:
    """Each group's first words, and more of them where two groups would have the same."""
    lengths = [least] * len(words)
    for _ in range(3):
        counts = Counter(frozenset(own[:length]) for own, length in zip(words, lengths, strict=True))
        lengths = [length + (counts[frozenset(own[:length])] > 1) for own, length in zip(words, lengths, strict=True)]
    names = [", ".join(own[:length]) or "group" for own, length in zip(words, lengths, strict=True)]
    return [f"{name} ({group})" if names.count(name) > 1 else name for group, name in enumerate(names)]


def _means(
    block: Callable[[slice], Any], labels: np.ndarray, weights: np.ndarray, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean in each group, and in the other rows. `block` gives some rows, dense or sparse."""
    from scipy import sparse

    members = sparse.csc_array((weights.astype(float), (labels + 1, np.arange(len(labels)))))
    parts = (members[:, rows] @ block(rows) for rows in (slice(n, n + step) for n in range(0, len(labels), step)))
    sums = np.asarray(sum(part.toarray() if sparse.issparse(part) else part for part in parts))
    sizes = members.sum(axis=1)[:, None]
    return sums[1:] / np.maximum(sizes[1:], 1), (sums.sum(axis=0) - sums[1:]) / np.maximum(sizes.sum() - sizes[1:], 1)


def _effects(block: Callable[[slice], Any], labels: np.ndarray, weights: np.ndarray, step: int) -> np.ndarray:
    inside, outside = _means(block, labels, weights, step)
    everyone = np.zeros_like(labels)
    mean, square = (_means(own, everyone, weights, step)[0] for own in (block, lambda rows: block(rows) ** 2))
    return (inside - outside) / np.sqrt(np.maximum(square - mean**2, 1e-60))


def _by_columns(features: Features, labels: np.ndarray, rows: np.ndarray) -> Iterator[list[_Found]]:
    matrix, coding = features.matrix, features.encoder.coding
    assert isinstance(coding, Columns)
    effects = _effects(
        lambda own: matrix[own].astype(float), labels, np.bincount(rows), 1 + 2_000_000 // matrix.shape[1]
    )
    sources = [coding.columns[number] for number in coding.blocks]
    others = rows[:: 1 + len(rows) // 50_000]
    for group, effect in enumerate(effects):
        inside, outside = rows[labels[rows] == group], others[labels[others] != group]
        # That a group lacks one of many categories says little.
        telling = [n for n in np.argsort(-np.abs(effect), kind="stable") if effect[n] > 0 or len(sources[n].levels) < 3]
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
