"""The page's content, and the one file that holds it with its scripts."""

import json
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from string import Template

import numpy as np

from blindtune.explorer.legend import Legend, Level, listed_levels, marker_shades
from blindtune.explorer.packing import Packed, cell_texts, pack_cells, pack_numbers
from blindtune.explorer.shades import Offer, Shade, class_shade, feature_shades, ramp_shade, shade_titles
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.reporting.drawing import shortened
from blindtune.reporting.palette import DISTINCT_GROUPS, group_colour, group_shape

SCRIPTS = ("data", "edits", "hints", "plot", "panels", "selection", "start")
"""They are joined in this order into one module, so each sees the names of all."""
MOST_ROWS = 100_000
MOST_BYTES = 9_500_000
"""Of content. With plotly.js the file stays under 15 MB."""
ROW_BYTES = 6_500_000
"""Of that, for the ids, the texts, the places and the groups of the rows. Columns and markers get what is left."""
PLACE_BYTES = 24
"""What a row takes besides its id and its text."""
SHORTEST_CUT = 300
MOST_LEFT_OUT = 20_000
KEPT_OF_GROUP = 200
"""However much a table is thinned, these rows of each group come before all others."""


class Content(Value):
    """What scripts/data.js reads. The rows stand in the order in which they are worth drawing."""

    title: str
    verdict: str
    edits: str
    usable_rows: int
    input_rows: int
    id_name: str
    has_id: bool
    """Whether the ids are a column of the input, and not the numbers of its rows."""
    ids: list[str]
    left_out: Packed
    """The ids of rows that the study did not use."""
    rows: Packed
    x: Packed
    y: Packed
    texts: list[str] | None
    cut_at: int | None
    """The length to which longer texts were cut, if there were any."""
    shades: list[Shade]
    levels: list[Level]
    """They are the first shades."""
    recommended: int
    symbols: list[tuple[str, str]] = [(group_colour(group), group_shape(group)) for group in range(DISTINCT_GROUPS)]


def map_page(features: Features, points: np.ndarray, legend: Legend | None = None, title: str = "") -> str:
    """`points` has two coordinates for each distinct row. `title` is the study's name."""
    content, folder = _content(features, points, legend, title), Path(__file__).parent
    # Importing plotly would take longer than all of this.
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return Template((folder / "map.html").read_text("utf-8")).substitute(
        style=(folder / "map.css").read_text("utf-8"),
        script="\n".join((folder / f"scripts/{name}.js").read_text("utf-8") for name in SCRIPTS),
        content=_escaped(content.model_dump_json()),
        plotly=plotly.read_text("utf-8"),
    )


def _escaped(json_text: str) -> str:
    """No text can end the script element that holds it."""
    return json_text.replace("<", "\\u003c")


def _size(json_text: str) -> int:
    return len(_escaped(json_text).encode())


def _content(features: Features, points: np.ndarray, legend: Legend | None, title: str) -> Content:
    rows = _by_priority(features, legend)[:MOST_ROWS]
    ids, (texts, cut_at) = cell_texts(features.ids.take(rows)), _texts(features, rows)
    count = _rows_that_fit(ids, texts)
    rows, distinct = rows[:count], features.origin[rows[:count]]
    levels = listed_levels(legend, features.origin, shade_titles(features)) if legend else []
    content = Content(
        title=title,
        verdict=legend.verdict if legend else "",
        edits=legend.edits if legend else "",
        usable_rows=np.sum(features.origin >= 0),
        input_rows=len(features.origin),
        id_name=features.id_name,
        has_id=bool(features.encoder.data.id or features.table.index),
        ids=ids[:count],
        left_out=pack_cells(features.ids.take(np.flatnonzero(features.origin < 0)[:MOST_LEFT_OUT])),
        rows=pack_numbers(rows),
        x=pack_numbers(points[distinct, 0].astype(float)),
        y=pack_numbers(points[distinct, 1].astype(float)),
        texts=texts and texts[:count],
        cut_at=cut_at,
        shades=list(_result_shades(features, legend, rows)),
        levels=levels,
        recommended=legend.recommended if legend else 0,
    )
    offers = feature_shades(features, rows, marker_shades(levels, legend.recommended) if legend else [])
    shades = _within(MOST_BYTES - _size(content.model_dump_json()), offers)
    return content.model_copy(update={"shades": content.shades + shades})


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


def _texts(features: Features, rows: np.ndarray) -> tuple[list[str] | None, int | None]:
    """The rows' texts, and the length to which they were cut: the greatest at which all rows fit, within a half."""
    if not (column := features.encoder.data.text):
        return None, None
    texts = cell_texts(features.table.columns[features.table.require(column, "data.text")].take(rows))
    lengths, sizes = np.array([(len(text), len(text.encode())) for text in texts]).T
    cut_at, room = lengths.max(), 0.9 * ROW_BYTES - 2 * PLACE_BYTES * len(rows)
    while cut_at > SHORTEST_CUT and sizes @ np.minimum(1, cut_at / lengths.clip(1)) > room:
        cut_at = max(cut_at // 2, SHORTEST_CUT)
    return [shortened(text, cut_at) for text in texts], None if cut_at == lengths.max() else cut_at


def _rows_that_fit(ids: Sequence[str], texts: Sequence[str] | None) -> int:
    written = map(str.__add__, ids, texts) if texts else ids
    sizes = [PLACE_BYTES + _size(json.dumps(text, ensure_ascii=False)) for text in written]
    return max(1, int(np.searchsorted(np.cumsum(sizes), ROW_BYTES)))


def _result_shades(features: Features, legend: Legend | None, rows: np.ndarray) -> Iterator[Shade]:
    if legend:
        for level in legend.levels:
            yield Shade(title=level.title, kind="level", codes=pack_numbers(level.labels[features.origin[rows]]))
        yield ramp_shade("confidence", "result", legend.confidence[features.origin[rows]].round(3)).with_cells()
    if features.classes:
        yield class_shade("label", "result", [features.classes[row] for row in rows])


def _within(room: int, offers: Iterator[Offer]) -> list[Shade]:
    """As many shades as fit into half of the room. Their cells, which take far more, then fill it in order."""
    taken, used = [], 0
    for offer in offers:
        if used + (size := _size(offer.shade.model_dump_json())) > room / 2:
            break
        taken.append(offer)
        used += size
    shades = [offer.shade for offer in taken]
    for place, offer in enumerate(taken):
        shade = offer.with_cells()
        if (used := used + (len(shade.cells.data) if shade.cells else 0)) > room:
            break
        shades[place] = shade
    return shades
