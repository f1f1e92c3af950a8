"""What all figures share: a style, panels, scatters of groups, and the way to PNG and SVG."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from blindtune.reporting.document import Picture
from blindtune.reporting.palette import group_colour, group_shape

# From Okabe and Ito's palette.
BLUE, ORANGE, RED, SKY, BLACK = "#0072B2", "#E69F00", "#D55E00", "#56B4E9", "#222222"
GREY = "#BBBBBB"
MARKERS = {"circle": "o", "triangle": "^", "square": "s", "diamond": "D", "cross": "P"}
NAMED_GROUPS = 40
MOST_VECTOR_POINTS = 500
"""In an SVG, more points are one image beneath the text and the axes: as shapes they are slow to write and open."""
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text can be edited, and the viewer finds a font for any script
    "svg.hashsalt": "blindtune",  # or ids would be random
    "text.hinting": "no_hinting",  # quicker, and the PNG's text is then as wide as the SVG's
    "text.parse_math": False,  # a user's $ stays a $
}
WIDTH = 9


class Rendered(NamedTuple):
    png: bytes
    svg: bytes


def render(picture: Picture) -> Rendered:
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    png, svg = io.BytesIO(), io.BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(WIDTH, 3.4), dpi=100, layout=(layout := ConstrainedLayoutEngine()))
        picture.draw(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)  # or savefig would draw it all twice
        figure.savefig(png, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
        figure.savefig(svg, format="svg", dpi=200, metadata={"Creator": None, "Date": None})
    return Rendered(png.getvalue(), svg.getvalue())


def panels(figure: Any, count: int, height: float = 2.6, **options: Any) -> list[Any]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure.set_size_inches(WIDTH if count > 1 else WIDTH * 0.6, height * rows + 0.4)
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def shared_legend(figure: Any, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=max(len(labels), 1))


def flat(points: np.ndarray) -> np.ndarray:
    """Two coordinates: the leading principal axes of more, or one beside the row order."""
    if points.shape[1] < 3:
        return np.column_stack([points, np.linspace(0, 1, len(points))])[:, :2]
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T


def scatter_groups(axes: Any, points: np.ndarray, groups: np.ndarray, names: Sequence[str] = ()) -> dict[int, Any]:
    """A map of the groups, with `names` on them if given. It returns each group's marks, for a legend."""
    marks = plot_groups(axes, points, groups)
    for group in list(marks)[: NAMED_GROUPS if names else 0]:
        members = points[groups == group]
        middle = members[np.abs(members - np.median(members, axis=0)).sum(axis=1).argmin()]
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
        axes.annotate(names[group][:16], middle, (7, 7), textcoords="offset points", weight="bold", bbox=box)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=GREY)
    return marks


def plot_groups(axes: Any, points: np.ndarray, groups: np.ndarray) -> dict[int, Any]:
    """Points in their group's colour and shape, above the noise in grey. Small groups lie on top."""
    look = {"s": np.clip(16_000 / len(points), 3, 20), "linewidths": 0, "rasterized": len(points) > MOST_VECTOR_POINTS}
    axes.scatter(*points[groups < 0].T, color=GREY, **look)
    numbers, sizes = np.unique(groups[groups >= 0], return_counts=True)
    marks = {
        group: axes.scatter(*points[groups == group].T, color=group_colour(group), marker=marker_of(group), **look)
        for group in numbers[np.argsort(-sizes, kind="stable")].tolist()
    }
    return dict(sorted(marks.items()))


def marker_of(group: int) -> str:
    return MARKERS[group_shape(group)]


def shortened(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
