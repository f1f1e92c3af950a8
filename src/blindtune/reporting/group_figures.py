"""Figures of what the groups are: their markers, their two most telling columns, and their sizes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from blindtune.reporting.document import Picture
from blindtune.reporting.drawing import BLACK, GREY, WIDTH, marker_of, plot_groups, shortened
from blindtune.reporting.group_summary import ColumnPair, GroupSummary, Profiles
from blindtune.reporting.palette import group_colour

ROW_HEIGHT = 0.27
LARGEST_DOT = 110
MOST_SLANTED = 26
FEW_VALUES = 30
LARGEST_DEVIATION = 2
SKEWED = 15
"""A column whose range is this many times that of its lower half gets a logarithmic axis."""


def group_pictures(summary: GroupSummary, names: Sequence[str]) -> Iterator[Picture]:
    """`names` are by group number, so that a group can be renamed without a new summary."""
    if not summary.groups:
        return
    labels = {group: f"{group} · {shortened(names[group])}" for group in summary.groups}
    only = f" Only the {len(labels)} largest of {summary.n_groups} groups are shown." * (summary.n_groups > len(labels))
    if profiles := summary.profiles:
        draw = _heat_map if profiles.shares is None else _dot_plot
        yield Picture("markers", _profiles_caption(profiles) + only, partial(draw, profiles, labels))
    if pair := summary.pair:
        caption = (
            f"The two columns that best tell the groups apart, {pair.names[0]} and {pair.names[1]}, in the table's "
            f"units. Each point is a row{', and grey ones are in no group' * bool(summary.noise_rows)}. Groups that "
            "overlap here may differ in other columns."
        )
        if any(map(_has_few_values, pair.values.T)):
            caption += " Equal values are spread out a little, so that they show."
        yield Picture("columns", caption, partial(_column_pair, pair, labels))
    yield Picture("sizes", f"The number of rows in each group.{only}", partial(_sizes, summary, labels))


def _profiles_caption(profiles: Profiles) -> str:
    if profiles.shares is None:
        return (
            "What sets each group apart. Red means that the group's average is above that of all rows, and blue that "
            "it is below, in standard deviations."
        )
    if profiles.family == "words":
        return (
            "The words that mark each group. The larger and darker a dot, the more of the group's texts have the word."
        )
    return (
        "The genes that mark each group. The larger a dot, the more of the group's cells have the gene; the darker, "
        "the higher its average there, up to that of the group that has most."
    )


def _grid(profiles: Profiles, labels: dict[int, str], figure: Any) -> Any:
    """Axes with a row for each group, and a column for each marker."""
    names = [shortened(name, 28) for name in profiles.names]
    below = 0.05 * max(map(len, names))
    figure.set_size_inches(min(WIDTH, 4.4 + 0.4 * len(names)), max(ROW_HEIGHT * len(labels), 1.7) + 0.7 + below)
    axes = figure.subplots()
    slant = {"rotation": 55} if len(names) <= MOST_SLANTED else {"rotation": 90, "va": "center"}
    axes.set_xticks(range(len(names)), names, ha="right", rotation_mode="anchor", fontsize=8, **slant)
    axes.set(xlim=(-0.5, len(names) - 0.5))
    _label_rows(axes, labels)
    return axes


def _label_rows(axes: Any, labels: dict[int, str]) -> None:
    """Beside each name stands the group's mark, as it looks on the map."""
    from matplotlib.transforms import ScaledTranslation

    axes.set_yticks(range(len(labels)), labels.values())
    axes.set(ylim=(len(labels) - 0.5, -0.5))
    axes.tick_params("y", length=0, pad=18)
    place = axes.get_yaxis_transform() + ScaledTranslation(-1 / 8, 0, axes.figure.dpi_scale_trans)
    for row, group in enumerate(labels):
        look = {"color": group_colour(group), "marker": marker_of(group), "markeredgewidth": 0, "markersize": 7}
        axes.plot(0, row, transform=place, clip_on=False, scalex=False, scaley=False, **look)


def _heat_map(profiles: Profiles, labels: dict[int, str], figure: Any) -> None:
    axes = _grid(profiles, labels, figure)
    limits = {"vmin": -LARGEST_DEVIATION, "vmax": LARGEST_DEVIATION}
    cells = axes.pcolormesh(*map(np.arange, profiles.levels.T.shape), profiles.levels, cmap="RdBu_r", **limits)
    axes.spines[:].set_visible(False)
    figure.colorbar(
        cells, label="standard deviations\nfrom the average", extend="both", aspect=max(12, 1.5 * len(labels)), pad=0.02
    )


def _dot_plot(profiles: Profiles, labels: dict[int, str], figure: Any) -> None:
    assert profiles.shares is not None
    axes = _grid(profiles, labels, figure)
    largest_share = np.ceil(profiles.shares.max() * 5) / 5
    dot_area, seen = LARGEST_DOT / largest_share, profiles.shares >= 0.01
    look = {"cmap": "Reds", "vmin": 0, "vmax": 1, "edgecolors": BLACK, "linewidths": 0.3}
    rows, columns = np.nonzero(seen)
    axes.scatter(columns, rows, dot_area * profiles.shares[seen], profiles.levels[seen], **look)
    for share in largest_share * np.array([0.25, 0.5, 1]):
        axes.scatter([], [], s=dot_area * share, color=GREY, label=f"{share:.0%}")
    title = "of cells" if profiles.family == "genes" else "of texts"
    axes.legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), labelspacing=0.8)


def _column_pair(pair: ColumnPair, labels: dict[int, str], figure: Any) -> None:
    figure.set_size_inches(WIDTH, max(5, 0.2 * len(labels)))
    axes = figure.subplots()
    marks = plot_groups(axes, np.column_stack([*map(_jittered, pair.values.T, (0, 1))]), pair.groups)
    for name, values, set_label, set_scale in (
        (pair.names[0], pair.values[:, 0], axes.set_xlabel, axes.set_xscale),
        (pair.names[1], pair.values[:, 1], axes.set_ylabel, axes.set_yscale),
    ):
        set_label(shortened(name, 60))
        low, middle, high = np.quantile(values, [0, 0.5, 1])
        if _has_few_values(values):
            continue
        if low > 0 and high > SKEWED * middle:
            set_scale("log")
        elif low == 0 and middle > 0 and high > SKEWED * middle:
            set_scale("symlog", linthresh=10 ** np.floor(np.log10(middle)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter("")
    listed = [group for group in marks if group in labels]
    legend = figure.legend(map(marks.get, listed), map(labels.get, listed), loc="outside right upper", fontsize=8)
    for handle in legend.legend_handles:
        handle.set(sizes=[30], rasterized=False)


def _has_few_values(values: np.ndarray) -> bool:
    return len(np.unique(values)) <= min(FEW_VALUES, len(values) / 10)


def _jittered(values: np.ndarray, seed: int) -> np.ndarray:
    """Where many points would hide each other, each moves by up to a third of the smallest step."""
    steps = np.diff(np.unique(values))
    if not _has_few_values(values) or not len(steps):
        return values
    return values + np.random.default_rng(seed).uniform(-1, 1, len(values)) * steps.min() / 3


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 <= share < 0.995 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _sizes(summary: GroupSummary, labels: dict[int, str], figure: Any) -> None:
    sizes, colours, names = list(summary.sizes), list(map(group_colour, labels)), list(labels.values())
    if summary.noise_rows:
        sizes, colours, names = [*sizes, summary.noise_rows], [*colours, GREY], [*names, "in no group"]
    figure.set_size_inches(WIDTH * 0.8, 0.5 + ROW_HEIGHT * len(sizes))
    axes = figure.subplots()
    bars = axes.barh(range(len(sizes)), sizes, color=colours, tick_label=names)
    axes.bar_label(bars, [f"{size:,} ({_percent(size / summary.n_rows)})" for size in sizes], padding=3)
    axes.set(xticks=[], xlim=(0, 1.25 * max(sizes)), ylim=(len(sizes) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
