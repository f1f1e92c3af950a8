"""The page's content, and the one file that holds it with its scripts."""

from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from itertools import zip_longest
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np

from blindtune.explorer.shades import Shade, feature_shades, label_shade, packed, source_of
from blindtune.features.describing import Description
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.reporting.palette import COLOURS, group_colour

MOST_ROWS = 100_000
MOST_BYTES = 9_500_000
"""Of content. With plotly.js the file stays under 15 MB."""
MOST_FEATURES = 100
FEATURE_BYTES = 4_000_000
TEXT_LENGTH = 300
KEPT_OF_GROUP = 200
"""However much a table is thinned, these rows of each group come before all others."""


class Grouping(NamedTuple):
    title: str
    labels: np.ndarray
    """Of the distinct rows."""
    descriptions: Sequence[Description]
    """By group number. That of a number without rows is never shown."""
    separated: Sequence[bool | None] = ()
    """By group number: whether a test showed it to be apart from its nearest neighbour; None if none was made."""
    p_values: Sequence[float | None] = ()
    """By group number: that of the test."""


class Legend(NamedTuple):
    levels: Sequence[Grouping]
    """The coarsest first."""
    recommended: int
    """Its place among the levels."""
    confidence: np.ndarray
    verdict: str = ""
    """A sentence on how sure the groups are."""
    edits: str = ""
    """The study's edits.toml, to which the page adds."""


class Group(Value):
    colour: str
    size: int
    name: str
    markers: list[tuple[str, str, str]]
    """The feature, what is said of it, and the title of the shade that would show it."""


class Content(Value):
    """What map.js reads. The rows stand in the order in which they are worth drawing."""

    total: int
    id_name: str
    ids: list[str]
    rows: str
    x: str
    y: str
    texts: list[str] | None
    shades: list[Shade]
    levels: list[list[Group]]
    """The groups of the first shades."""
    recommended: int
    palette: Sequence[str] = COLOURS


def map_page(features: Features, points: np.ndarray, legend: Legend | None = None, title: str = "") -> str:
    """`points` has two coordinates for each distinct row. `title` is the study's name."""
    rows = _by_priority(features, legend)[:MOST_ROWS]
    while len((content := _json(_content(features, points, legend, rows))).encode()) > MOST_BYTES and len(rows) > 1:
        rows = rows[: int(0.9 * len(rows) * MOST_BYTES / len(content.encode())) or 1]
    # Importing plotly would take longer than all of this.
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    page, style, script = (Path(__file__).with_name(f"map.{own}").read_text("utf-8") for own in ("html", "css", "js"))
    return Template(page).substitute(style=style, script=script, content=content, plotly=plotly.read_text("utf-8"))


def _json(content: Content) -> str:
    """No text can end the script element that holds it."""
    return content.model_dump_json().replace("<", "\\u003c")


def _by_priority(features: Features, legend: Legend | None) -> np.ndarray:
    """The usable input rows, in an order of which every beginning is a sample that keeps the small groups."""
    import pandas as pd

    rows = np.random.default_rng(0).permutation(np.flatnonzero(features.origin >= 0))
    if legend:
        groups = legend.levels[-1].labels[features.origin[rows]]
    else:
        groups = np.array(features.classes, object)[rows] if features.classes else np.zeros(len(rows))
    ranks = pd.Series(rows).groupby(groups).cumcount().to_numpy()
    return rows[np.argsort(np.minimum(ranks, KEPT_OF_GROUP), kind="stable")]


def _content(features: Features, points: np.ndarray, legend: Legend | None, rows: np.ndarray) -> Content:
    own, levels, sources = features.origin[rows], legend.levels if legend else [], source_of(features)
    shades = [Shade(title=level.title, values=packed(level.labels[own]), names=[]) for level in levels]
    shades += [Shade(title="confidence", values=packed(legend.confidence[own]))] if legend else []
    shades += [label_shade(features.classes, rows)] if features.classes else []
    markers = list(dict.fromkeys(sources.get(name, name) for name in _markers(legend))) if legend else []
    return Content(
        total=np.sum(features.origin >= 0),
        id_name=features.id_name,
        ids=["" if cell is None else str(cell) for cell in features.ids.take(rows).to_pylist()],
        rows=packed(rows),
        x=packed(points[own, 0]),
        y=packed(points[own, 1]),
        texts=features.texts and [_cut(features.texts[row]) for row in own],
        shades=shades + list(_within_room(feature_shades(features, rows, markers, MOST_FEATURES))),
        levels=[_groups(level, points, features.origin, sources) for level in levels],
        recommended=legend.recommended if legend else 0,
    )


def _within_room(shades: Iterator[Shade]) -> Iterator[Shade]:
    room = FEATURE_BYTES
    for shade in shades:
        if (room := room - len(shade.values)) < 0:
            return
        yield shade


def _cut(text: str) -> str:
    return text if len(text) <= TEXT_LENGTH else text[: TEXT_LENGTH - 1] + "…"


def _markers(legend: Legend) -> list[str]:
    """Every group's first, then every group's second, and so on."""
    groups = [own for level in (legend.levels[legend.recommended], *legend.levels) for own in level.descriptions]
    return [marker.feature for rank in zip_longest(*(own.markers for own in groups)) for marker in rank if marker]


def _groups(level: Grouping, points: np.ndarray, origin: np.ndarray, sources: dict[str, str]) -> list[Group]:
    sizes = np.bincount(level.labels[origin[origin >= 0]] + 1)[1:]
    return [
        Group(
            colour=colour,
            size=size,
            name=description.name,
            markers=[(own.feature, own.text, sources.get(own.feature, own.feature)) for own in description.markers],
        )
        for colour, size, description in zip(
            map(group_colour, range(len(sizes))), sizes, level.descriptions, strict=True
        )
    ]
