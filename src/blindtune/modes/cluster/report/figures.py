"""The figures of a cluster study."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from blindtune.modes.cluster.findings import Drawn, Level, Split, best_of_each_pair
from blindtune.modes.cluster.report.headline import is_separated, p_text
from blindtune.reporting.drawing import BLACK, BLUE, NAMED_GROUPS, WIDTH, flat, scatter_groups, shortened
from blindtune.reporting.palette import group_colour

MOST_CELLS_A_SIDE = 30
MOST_HISTOGRAMS = 120
NAME_LENGTH = 34
PALE_BLUE, PALE_GREY, DARK_GREY = "#A9D8F3", "#DDDDDD", "#888888"


def group_map(drawn: Drawn, names: Sequence[str], figure: Any) -> None:
    figure.set_size_inches(WIDTH, 6)
    axes = figure.subplots()
    marks = scatter_groups(axes, flat(drawn.map), drawn.labels, list(map(str, range(len(names)))))
    if shown := {group: mark for group, mark in marks.items() if group < NAMED_GROUPS * 3 // 4}:
        labels = [f"{group} · {shortened(names[group], NAME_LENGTH)}" for group in shown]
        legend = figure.legend(shown.values(), labels, loc="outside right upper", fontsize=8, handletextpad=0.1)
        for handle in legend.legend_handles:
            handle.set_sizes([30])


def tree(levels: Sequence[Level], recommended: int, alpha: float, figure: Any) -> None:
    """An icicle: a column for each level, in which each group has its share of its parent's height."""
    figure.set_size_inches(WIDTH, float(np.clip(1.5 + 0.22 * len(levels[-1].groups), 3, 9)))
    axes, tops = figure.subplots(), dict[int | None, float]({None: 0.0})
    for depth, (level, heights) in enumerate(zip(levels, _heights(levels), strict=True)):
        below, colour = dict[int | None, float](), BLUE if depth + 1 == recommended else DARK_GREY
        fill, groups = PALE_BLUE if depth + 1 == recommended else PALE_GREY, level.numbered
        for number, group in groups.items():
            top, height = tops[group.parent], heights[number]
            below[number], tops[group.parent] = top, top + height
            if height * figure.get_figheight() > 0.13:
                label = f"{number} · {shortened(group.description.name, NAME_LENGTH)}"
                axes.text(depth - 0.46, top + height / 2, label, va="center", fontsize=7.5, in_layout=False)
        faces = [fill if is_separated(group, alpha) else "white" for group in groups.values()]
        axes.bar(depth, heights[list(groups)], 0.96, list(below.values()), color=faces, edgecolor=colour)
        tops = below
    names = [f"level {number}{' (reported)' * (number == recommended)}" for number in range(1, len(levels) + 1)]
    axes.set(yticks=[], ylim=(1, 0), xlim=(-0.5, len(levels) - 0.5))
    axes.set_xticks(range(len(levels)), names)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)


def _heights(levels: Sequence[Level]) -> list[np.ndarray]:
    """Half of the height follows the rows, and half is shared out evenly, so that a rare group shows."""
    sizes = np.array([group.size for group in levels[-1].groups])
    heights = [(sizes / sizes.sum() + (sizes > 0) / np.count_nonzero(sizes)) / 2]
    for level, above in pairwise(reversed(levels)):
        heights.append(
            np.bincount([max(group.parent or 0, 0) for group in level.groups], heights[-1], len(above.groups))
        )
    return heights[::-1]


def split_histograms(splits: Sequence[Split], level: int, alpha: float, figure: Any) -> None:
    """Small histograms side by side, those of `cluster` first. They share one Axes, since each more costs 40 ms."""
    from matplotlib.collections import PolyCollection

    drawable = [split for split in best_of_each_pair(splits) if split.rows or split.level == level] or splits
    shown = sorted(drawable, key=lambda split: (split.level != level, split.level))[:MOST_HISTOGRAMS]
    columns = min(max(len(shown), 3), 6 if len(shown) < 49 else 8)
    n_reported = sum(split.level == level for split in shown)
    skipped = -n_reported % columns  # the other levels start a new row
    places = [place + skipped * (place >= n_reported) for place in range(len(shown))]
    rows = places[-1] // columns + 1
    figure.set_size_inches(WIDTH, 0.2 + 1.05 * rows)
    axes, outlines, colours = figure.subplots(), [], []
    for place, split in zip(places, shown, strict=True):
        (row, left), counts = divmod(place, columns), np.array(split.histograms)
        tops = counts.cumsum(axis=0) * 0.58 / max(counts.sum(axis=0).max(), 1)
        edges = np.repeat(np.linspace(left, left + 0.9, counts.shape[1] + 1), 2)
        for top, group, grey in ((tops[1], split.other, PALE_GREY), (tops[0], split.group, DARK_GREY)):
            outlines.append(np.column_stack([edges, row + 1 - np.pad(np.repeat(top, 2), 1)]))
            colours.append(group_colour(group) if split.level == level else grey)
        result = f"p {'= ' * (split.p_value >= 0.001)}{p_text(split.p_value)}" if split.rows else "too few rows"
        pair = "groups" if split.level == level else f"level {split.level}:"
        title = f"{pair} {split.group} and {split.other}\n{result}"
        axes.text(left, row + 0.12, title, va="top", fontsize=7, weight="bold" if split.p_value <= alpha else "normal")
    axes.add_collection(PolyCollection(outlines, facecolors=colours, edgecolors=BLACK, linewidths=0.3))
    axes.set(xlim=(0, columns), ylim=(rows + 0.05, 0))
    axes.set_axis_off()


def against_classes(names: Sequence[str], counts: Sequence[Sequence[int]], figure: Any) -> None:
    """`counts` has a row for noise, then one for each group. Of many classes, the largest are drawn."""
    table = np.array(counts).T
    largest = np.argsort(-table.sum(axis=1), kind="stable")[:MOST_CELLS_A_SIDE]
    order = largest[np.argsort(table[largest].argmax(axis=1), kind="stable")]
    shares = (table / table.sum(axis=1, keepdims=True))[order, : MOST_CELLS_A_SIDE + 1]
    height, width = shares.shape
    figure.set_size_inches(min(WIDTH, 2.5 + 0.5 * width), 1 + 0.28 * height)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(shares >= 0.02):
        colour = "white" if shares[row, column] > 0.6 else BLACK
        axes.text(column, row, table[order[row], column], ha="center", va="center", color=colour, fontsize=7)
    axes.set_xticks(range(width), ["noise", *map(str, range(width - 1))], fontsize=8)
    axes.set_yticks(range(height), [names[index][:28] for index in order])
    axes.set(xlabel="group", ylabel="class")
