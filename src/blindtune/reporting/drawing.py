"""What all figures share: a colour-blind safe palette, panels, and the way to PNG."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from blindtune.reporting.document import Picture

# From Okabe and Ito's palette.
BLUE, ORANGE, RED, SKY, BLACK = "#0072B2", "#E69F00", "#D55E00", "#56B4E9", "#222222"
# Paul Tol's muted scheme has more colours, for groups.
PALETTE = ("#332288", "#CC6677", "#117733", "#88CCEE", "#882255", "#DDCC77", "#44AA99", "#AA4499", "#999933", BLACK)
GREY = "#BBBBBB"
MARKERS = "o^sDv"
NAMED_GROUPS = 40
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's $ stays a $
}
WIDTH = 9


def render(picture: Picture) -> bytes:
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    buffer = io.BytesIO()
    with style.context(["default", STYLE]), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(WIDTH, 3.4), dpi=100, layout=(layout := ConstrainedLayoutEngine()))
        picture.draw(figure)
        layout.execute(figure)
        figure.set_layout_engine(None)  # or savefig would draw it all twice
        figure.savefig(buffer, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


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


def group_colours(points: np.ndarray, groups: np.ndarray) -> list[str]:
    """Where there are more groups than colours, each takes the colour whose other groups lie farthest from it."""
    from scipy.spatial.distance import cdist

    members = [points[groups == group] for group in range(groups.max(initial=-1) + 1)]
    members = [own[:: 1 + len(own) // 50] for own in members]
    taken, colours = [points[:0]] * len(PALETTE), []
    for own in members:
        best = int(np.argmax([cdist(own, others).min(initial=np.inf) for others in taken]))
        taken[best] = np.vstack([taken[best], own])
        colours.append(PALETTE[best])
    return colours


def scatter_groups(axes: Any, points: np.ndarray, groups: np.ndarray, names: Sequence[str] = ()) -> dict[int, Any]:
    """Colours repeat, so each group also has a marker and, if `names` are given, its name on it."""
    size, colours, marks = float(np.clip(12_000 / len(points), 1.5, 18)), group_colours(points, groups), {}
    axes.scatter(*points[groups < 0].T, s=size, color=GREY, linewidths=0)
    for group in np.unique(groups[groups >= 0]).tolist():
        own = points[groups == group]
        marker = MARKERS[colours[:group].count(colours[group]) % len(MARKERS)]
        marks[group] = axes.scatter(*own.T, s=size, color=colours[group], marker=marker, linewidths=0)
        if names and group < NAMED_GROUPS:
            middle = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
            axes.annotate(names[group][:16], middle, (7, 7), textcoords="offset points", weight="bold", bbox=box)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=GREY)
    return marks
