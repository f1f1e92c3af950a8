"""From the trials so far to a process for the score, for each metric, and for success."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import log_ndtr
from threadpoolctl import ThreadpoolController

from blindtune.model import Metrics, Trial
from blindtune.objective import Objective
from blindtune.space import Space
from blindtune.store.fits import digest
from blindtune.surrogate.cube import Cube
from blindtune.surrogate.kernel import NO_PART, RunKernel
from blindtune.surrogate.process import OPENING, Process, Scale, fit_kernel

GROWTH = 1.2
"""The kernel is fitted again when the runs have grown by this factor. That fit takes most of the time."""
MOST_FITTED, MOST_RUNS = 120, 600
"""The runs to which the kernel is fitted, and those that the process knows. The cost grows with their cubes."""
POOR_SHARES = (0.25, 0.7)
"""Of the opening runs, the least and the most that may lie below a cliff."""
CLIFF_EVIDENCE = 4.0
"""The logarithm of the odds that a cliff must have."""
RunsOf = Callable[[Trial], Mapping[str, Metrics]]
"""A finished trial's metrics in each of its runs, by the name of the fold or seed."""
_libraries = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """More threads would change the last digits, and with them the next proposal."""
    with _libraries().limit(limits=1):
        yield


@dataclass(frozen=True)
class Observation:
    trial: Trial
    part: str
    value: float


class Learner:
    """Makes `Beliefs` for one study. It remembers work, never results: the same trials give the same beliefs."""

    def __init__(self, space: Space, objective: Objective, runs_of: RunsOf) -> None:
        self.cube, self.objective, self.runs_of = Cube(space), objective, runs_of
        self._kernels: dict[str, RunKernel] = {}
        self._positions: dict[int, np.ndarray] = {}

    def positions(self, trials: Sequence[Trial]) -> np.ndarray:
        for trial in trials:
            if trial.trial_id not in self._positions:
                self._positions[trial.trial_id] = self.cube.position(trial.point)
        return np.array([self._positions[trial.trial_id] for trial in trials]).reshape(
            len(trials), len(self.cube.names)
        )

    def process(self, observations: Sequence[Observation], *, refit: bool, above: float = -np.inf) -> Process:
        """`above` leaves out the observations that are no higher. Without `refit` an earlier kernel may serve."""
        parts = {part: number for number, part in enumerate(dict.fromkeys(seen.part for seen in observations))}
        numbers = [parts[seen.part] if len(parts) > 1 else NO_PART for seen in observations]
        rows = np.column_stack([self.positions([seen.trial for seen in observations]), numbers])
        values = np.array([seen.value for seen in observations], float)
        known = len(values) if refit else round(GROWTH ** int(np.log(len(values)) / np.log(GROWTH)))
        scale, used = Scale.of(values[:known]), np.flatnonzero(values > above)
        fitted = _spread_over(used[used < known], MOST_FITTED)
        key = digest(rows[fitted], values[:known])
        if key not in self._kernels:
            self._kernels[key] = fit_kernel(self.cube.is_category, rows[fitted], scale.forward(values[fitted]))
        if len(used) > MOST_RUNS:
            used = np.union1d(_spread_over(used, MOST_RUNS // 2), np.argsort(-values)[: MOST_RUNS // 2])
        return Process(self._kernels[key], scale, rows[used], scale.forward(values[used]))


def _spread_over(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]


class Beliefs:
    """What some trials, of which at least one has not failed, say of the whole space. Higher is always better."""

    def __init__(self, learner: Learner, trials: Sequence[Trial], *, refit: bool = False) -> None:
        self._learner, self._trials, self._refit = learner, trials, refit
        self._runs = [
            (trial, part, metrics)
            for trial in trials
            if trial.status == "ok"
            for part, metrics in learner.runs_of(trial).items()
        ]

    @cached_property
    def _scores(self) -> list[Observation]:
        objective = self._learner.objective
        scores = [(trial, part, objective.score(metrics)) for trial, part, metrics in self._runs]
        scores += [(trial, "", trial.preview or 0.0) for trial in self._trials if trial.status == "pruned"]
        scores.sort(key=lambda run: run[0].trial_id)
        return [Observation(trial, part, objective.sign * score) for trial, part, score in scores]

    @cached_property
    def score_of_all_runs(self) -> Process:
        return self._process(self._scores)

    @property
    def score(self) -> Process:
        """Where there is a cliff, only of the runs above it."""
        return self._score_and_floor[0]

    @cached_property
    def _score_and_floor(self) -> tuple[Process, float]:
        """The process of the score, and the level up to which it has left runs out.

        A smooth process rounds off a cliff, and so misses a best setting at its edge. One of the good runs alone does
        not, but learns less where there is no cliff. The one that better foresees the good runs is taken.
        """
        whole, values = self.score_of_all_runs, np.array([seen.value for seen in self._scores])
        floor = _widest_step(values[:OPENING])
        if OPENING < len(values) <= MOST_RUNS and (values[:OPENING] > floor).sum() >= OPENING / 4:
            good = self._learner.process(self._scores, refit=self._refit, above=floor)
            if good.foresight(floor) > whole.foresight(floor) + CLIFF_EVIDENCE:
                return good, floor
        return whole, -np.inf

    def is_below_cliff(self, trial: Trial) -> bool:
        """Then `score` says nothing of this trial."""
        objective = self._learner.objective
        return objective.sign * (trial.score or 0.0) <= self._score_and_floor[1]

    def log_chance_above_cliff(self, positions: np.ndarray) -> np.ndarray:
        return _log_chance(self._cliffs, positions)

    @cached_property
    def _cliffs(self) -> list[tuple[Process, float]]:
        if (floor := self._score_and_floor[1]) == -np.inf:
            return []
        return [(self._process([Observation(seen.trial, "", seen.value > floor) for seen in self._scores]), 0.5)]

    def metric(self, name: str, sign: int) -> Process:
        return self._process([Observation(trial, part, sign * metrics[name]) for trial, part, metrics in self._runs])

    def log_chance_usable(self, positions: np.ndarray) -> np.ndarray:
        """That a setting runs at all and meets every constraint (Gelbart, Snoek and Adams 2014)."""
        return _log_chance(self._hurdles, positions)

    @cached_property
    def _hurdles(self) -> list[tuple[Process, float]]:
        """Each process, with the least value that will do."""
        bounds = self._learner.objective.bounds(self._runs[0][2])
        hurdles = [(self.metric(name, -side), -side * bound) for name, side, bound in bounds]
        if any(trial.status == "failed" for trial in self._trials):
            hurdles.append((self._process([Observation(t, "", t.status != "failed") for t in self._trials]), 0.5))
        return hurdles

    def _process(self, observations: Sequence[Observation]) -> Process:
        return self._learner.process(observations, refit=self._refit)


def _log_chance(hurdles: Sequence[tuple[Process, float]], positions: np.ndarray) -> np.ndarray:
    total = np.zeros(len(positions))
    for process, least in hurdles:
        mean, deviation = process.predict(positions)
        total += log_ndtr((mean - process.scale.forward(least)) / deviation.clip(1e-9))
    return total


def _widest_step(values: np.ndarray) -> float:
    """The level at which a cliff is most likely: the middle of the widest step between sorted values."""
    first, last = (int(share * len(values)) for share in POOR_SHARES)
    levels = np.sort(values)[max(first - 1, 0) : last + 1]
    widest = np.diff(levels, append=levels[-1]).argmax()
    return levels[widest : widest + 2].mean()
