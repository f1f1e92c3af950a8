"""The figures of a cluster study."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from blindtune.reporting.drawing import BLACK, BLUE, SKY, WIDTH, flat, scatter_groups, shared_legend

MOST_BARS = 20
MOST_CELLS_A_SIDE = 30


def group_map(points: np.ndarray, labels: np.ndarray, figure: Any) -> None:
    figure.set_size_inches(WIDTH, 6)
    scatter_groups(figure.subplots(), flat(points), labels, list(map(str, range(labels.max() + 1))))


def against_copies(
    table: Mapping[str, float], copies: Sequence[Mapping[str, float]], margin: float, figure: Any
) -> None:
    """Of many copies, the strongest."""
    shown = [table, *sorted(copies, key=lambda copy: -copy["strength"])[:MOST_BARS]]
    places, scores = range(len(shown)), [entry["score"] for entry in shown]
    figure.set_size_inches(WIDTH, 1.2 + 0.3 * len(shown))
    axes = figure.subplots()
    axes.barh(places, scores, color=BLUE, label="best score")
    rest = [entry["strength"] - entry["score"] for entry in shown]
    bars = axes.barh(places, rest, left=scores, color=SKY, label="for the deepest valley")
    axes.bar_label(
        bars,
        [f"{entry['strength']:.2f}" for entry in shown],
        padding=3,
        bbox={"fc": "white", "ec": "none", "pad": 1},
    )
    axes.axvline(
        fmean(copy["strength"] for copy in copies) + margin,
        color=BLACK,
        ls="--",
        lw=1,
        label="needed for groups",
    )
    axes.set_yticks(places, ["the table", *["copy"] * (len(shown) - 1)])
    axes.set(xlabel="strength", xlim=(0, 1.3))
    axes.invert_yaxis()
    shared_legend(figure, axes)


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
