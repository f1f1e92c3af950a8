"""The figures of a pipeline study."""

from collections.abc import Sequence
from typing import Any

from blindtune.config.schema import Folds
from blindtune.model import Trial
from blindtune.modes.pipeline.findings import Drawn
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.reporting.drawing import BLACK, BLUE, GREY, ORANGE, RED, WIDTH, panels, shared_legend
from blindtune.store.record import Record

MOST_PANELS = 9


def draw_folds(base: Trial | None, winner: Trial, names: Sequence[str], figure: Any) -> None:
    drawn = [(base, "start", BLUE, "o", 6)] if base else []
    drawn.append((winner, "winner", ORANGE, "*", 11))
    labels = [fold["label"][:18] for fold in max((trial.fold_summaries for trial, *_ in drawn), key=len)]
    is_long = max(map(len, labels)) > 3
    for axes, name in zip(all_axes := panels(figure, len(names), 3.2 if is_long else 2.4), names, strict=True):
        for trial, title, colour, marker, size in drawn:
            values = [fold["metrics"][name] for fold in trial.fold_summaries]
            axes.plot(values, marker, color=colour, label=title, ms=size, mec=BLACK, mew=0.4)
        axes.set_xticks(range(len(labels)), labels, rotation=90 if is_long else 0)
        axes.set(title=name, xlabel="fold", xlim=(-0.5, len(labels) - 0.5))
    shared_legend(figure, all_axes[0])


def draw_residuals(record: Record, rows: Drawn, figure: Any) -> None:
    figure.set_size_inches(WIDTH, 4)
    axes = figure.subplots()
    for chosen, title, style in (
        (~rows.bad & ~rows.member, "clean", {"color": GREY, "s": 7}),
        (~rows.bad & rows.member, "in an event", {"color": BLUE, "s": 10, "marker": "^"}),
        (rows.bad, "flagged", {"color": RED, "s": 26, "marker": "x"}),
    ):
        axes.scatter(rows.time[chosen], rows.residual[chosen], label=f"{title} ({chosen.sum():,})", **style)
    columns = record.section(Pipeline).columns
    axes.set(xlabel=columns.time or record.section(Folds).time_col, ylabel=columns.residual or "residual (µs)")
    shared_legend(figure, axes)
