"""The figures of every mode: progress, settings, importances and the front."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from blindtune.metrics.front import best_guess
from blindtune.model import Trial
from blindtune.reporting.document import Picture, shown
from blindtune.reporting.drawing import BLACK, BLUE, GREY, ORANGE, RED, SKY, panels, shared_legend
from blindtune.reporting.importances import importances
from blindtune.reporting.results import front
from blindtune.space import identity, is_number
from blindtune.store.record import Record

MOST_PANELS = 12
MOST_FRONT_METRICS = 4
SEARCH_FIGURES = ("progress", "settings", "importances", "front")
"""They show only the trials, and which of them won."""


def _tuned(record: Record) -> list[str]:
    return [name for name, parameter in record.space.items() if parameter.count > 1]


def search_pictures(record: Record) -> Iterator[Picture]:
    if not any(trial.status == "ok" for trial in record.trials):
        return
    yield Picture("progress", "Each trial's score, and the best so far.", partial(_progress, record))
    if _tuned(record):
        yield Picture("settings", "The score against each setting.", partial(_settings, record))
    if record.status == "complete" and (shares := importances(record)):
        caption = "Each setting's share in the differences between the trials' scores. With few trials this is rough."
        yield Picture("importances", caption, partial(_importances, shares))


def front_picture(record: Record) -> Picture:
    caption = "The objectives in pairs. A trial on the front may look beaten in one pair, and gain in another."
    return Picture("front", caption, partial(_front, record))


def _mark(
    axes: Any, trials: Sequence[Trial], x: Callable[[Trial], Any], y: Callable[[Trial], Any], **style: Any
) -> None:
    if trials:
        axes.scatter(list(map(x, trials)), list(map(y, trials)), **style)


def _mark_all(axes: Any, record: Record, trials: Sequence[Trial], x: Callable[[Trial], Any]) -> None:
    mark = partial(_mark, axes, x=x, y=lambda trial: trial.score)
    done = [trial for trial in trials if trial.status == "ok"]
    mark([t for t in done if t.feasible and t.stage == "sweep"], s=7, color=SKY, label="sweep")
    mark([t for t in done if t.feasible and t.stage == "search"], s=16, color=BLUE, label="search")
    mark([t for t in done if not t.feasible], s=16, color=GREY, marker="s", label="breaks a constraint")
    mark([t for t in done if t.trial_id == 0], s=60, facecolors="none", edgecolors=BLACK, label="trial 0")
    mark(
        [t for t in done if t is record.best],
        s=130,
        marker="*",
        color=ORANGE,
        edgecolors=BLACK,
        label="winner",
    )


def _progress(record: Record, figure: Any) -> None:
    axes = figure.subplots()
    usable = [trial for trial in record.trials if trial.usable]
    better = np.maximum if record.objective.maximize else np.minimum
    best = better.accumulate(np.array([trial.score for trial in usable], float))
    axes.step([trial.trial_id for trial in usable], best, where="post", color=BLACK, lw=1, label="best so far")
    _mark_all(axes, record, record.trials, lambda trial: trial.trial_id)
    for status, marker, colour in (("pruned", "|", GREY), ("failed", "x", RED)):
        ended = [trial for trial in record.trials if trial.status == status]
        style = {"marker": marker, "color": colour, "label": status, "transform": axes.get_xaxis_transform()}
        _mark(axes, ended, lambda trial: trial.trial_id, lambda _: 0.03, **style)
    last = record.trials[-1].trial_id + 1  # marks without a score do not widen the axis by themselves
    axes.set(xlabel="trial", ylabel="score", xlim=(-0.04 * last, 1.02 * last))
    axes.xaxis.get_major_locator().set_params(integer=True)
    shared_legend(figure, axes)


def _settings(record: Record, figure: Any) -> None:
    names = _tuned(record)[:MOST_PANELS]
    all_axes = panels(figure, len(names), sharey=True)
    for axes, name in zip(all_axes, names, strict=True):
        _setting(axes, record, name)
    for axes in all_axes:
        axes.set_ylabel("score" if axes.get_subplotspec().is_first_col() else "")
    shared_legend(figure, max(all_axes, key=lambda axes: len(axes.collections)))


def _setting(axes: Any, record: Record, name: str) -> None:
    trials = [trial for trial in record.trials if name in trial.params]
    values = [trial.params[name] for trial in trials]
    if values and all(map(is_number, values)):
        _mark_all(axes, record, trials, lambda trial: trial.params[name])
        if record.space[name].log and min(values) > 0:
            from matplotlib import ticker

            axes.set_xscale("log")
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if max(values) < 300 * min(values) else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        labels = {identity(value): shown(value)[:28] for value in sorted(values, key=identity)}
        places = {key: place for place, key in enumerate(labels)}
        _mark_all(axes, record, trials, lambda t: places[identity(t.params[name])] + (t.trial_id % 9 - 4) / 40)
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        crowded = len(labels) * max(map(len, labels.values()), default=0) > 28
        axes.set_xticks(range(len(labels)), labels.values(), **(slant if crowded else {}))
        axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.set_xlabel(name)


def _importances(all_shares: dict[str, float], figure: Any) -> None:
    shares = dict(itertools.islice(all_shares.items(), MOST_PANELS))
    figure.set_size_inches(7, 0.9 + 0.3 * len(shares))
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(shares), list(shares.values()), color=BLUE), fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.set(xlabel="importance", xlim=(0, 1.08))


def _metric(name: str, trial: Trial) -> float:
    return best_guess(trial, name)


def _front(record: Record, figure: Any) -> None:
    weights = record.objective.weights
    names = sorted(record.front_metrics, key=lambda name: -abs(weights.get(name, 1)))[:MOST_FRONT_METRICS]
    pairs = list(itertools.combinations(names, 2))
    usable, members = [trial for trial in record.trials if trial.usable], front(record)
    for axes, pair in zip(all_axes := panels(figure, len(pairs), height=2.9), pairs, strict=True):
        mark = partial(_mark, axes, x=partial(_metric, pair[0]), y=partial(_metric, pair[1]))
        mark(usable, s=12, color=GREY, label="dominated")
        mark(members, s=24, color=BLUE, marker="D", label="on the front")
        mark(
            [t for t in usable if t is record.best],
            s=150,
            marker="*",
            color=ORANGE,
            edgecolors=BLACK,
            label="winner",
        )
        x, y = (f"{name} ({'higher' if record.directions[name] > 0 else 'lower'} wins)" for name in pair)
        axes.set(xlabel=x, ylabel=y.replace(" (", "\n("))
        axes.locator_params(nbins=5)
    shared_legend(figure, all_axes[0])
