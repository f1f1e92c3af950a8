"""A local search: score the neighbours of a centre, move to the best, and repeat."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from blindtune.config.schema import Axis, RunFile
from blindtune.contracts import Sampler, Stop, Target
from blindtune.errors import InputError, suggest
from blindtune.limits import MAX_TRIALS
from blindtune.model import Params, Trial
from blindtune.space import Parameter, identity, is_number

DEFAULT_STEPS = {"n_neighbors": 1.0, "min_dist": 0.05}
LARGEST_PRODUCT = 48
"""Above this many candidates a round moves along one axis at a time."""


class Walk(Sampler):
    def __init__(self, target: Target, run: RunFile) -> None:
        super().__init__(target, run)
        self._axes = run.walk.axes or self._default_axes()
        self._check()
        self._centre = self.space.nearest(target.defaults | run.walk.start)
        self._round = [self._centre]
        self._rounds = 0

    def natural_length(self) -> int:
        # The defaults, the start, every round, and one more turn in which to say why it stops.
        return min(3 + self.run.walk.max_rounds * len(list(self._moves())), MAX_TRIALS)

    def needs(self, trial_id: int) -> int:
        return trial_id if self._untried() is None else 0

    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        point = self._next(finished)
        if not isinstance(point, Stop):
            self.claim(point)
        return point

    def recall(self, point: Params, finished: Sequence[Trial]) -> None:
        self._next(finished)  # keeps the rounds in step
        self.claim(point)

    def _untried(self) -> Params | None:
        return next(filter(self.is_new, self._round), None)

    def _next(self, finished: Sequence[Trial]) -> Params | Stop:
        while (point := self._untried()) is None:
            if self._rounds and not self._move(finished):
                return Stop("no_improvement")
            if self._rounds == self.run.walk.max_rounds:
                return Stop("max_rounds")
            self._rounds += 1
            self._round = [self._neighbour(move) for move in self._moves()]
        return point

    def _move(self, finished: Sequence[Trial]) -> bool:
        """Go to the round's best point, if it beats the centre by enough."""
        sign = self.target.objective.sign
        scores = {identity(t.params): sign * t.score for t in finished if t.usable and t.score is not None}

        def value(point: Params) -> float:
            return scores.get(identity(self.space.resolve(point)), -math.inf)

        best = max(self._round, key=value)
        improved = value(best) - value(self._centre) > self.run.walk.min_improvement
        if improved:
            self._centre = best
        return improved

    def _moves(self) -> Iterator[dict[str, int]]:
        """Each candidate of a round, as a number of steps along each axis."""
        offsets = {
            name: [n for n in range(-(axis.resolution // 2), axis.resolution // 2 + 1) if n or axis.resolution % 2]
            for name, axis in self._axes.items()
        }
        if math.prod(map(len, offsets.values())) > LARGEST_PRODUCT:
            return ({name: steps} for name, moves in offsets.items() for steps in moves if steps)
        return (dict(zip(offsets, steps, strict=True)) for steps in itertools.product(*offsets.values()))

    def _neighbour(self, move: dict[str, int]) -> Params:
        moved = {name: self._shift(name, steps) for name, steps in move.items() if name in self._centre}
        return self.space.nearest(self._centre | moved)

    def _shift(self, name: str, steps: int) -> Any:
        parameter, value, step = self.space.parameters[name], self._centre[name], self._axes[name].step
        if parameter.is_range:
            return round(value + steps * (step or _default_step(name, parameter)), 12)
        index = list(map(identity, parameter.options)).index(identity(value)) + steps * math.ceil(step or 1)
        return parameter.options[min(max(index, 0), len(parameter.options) - 1)]

    def _default_axes(self) -> dict[str, Axis]:
        free = [name for name, parameter in self.space.parameters.items() if parameter.count > 1]
        return {name: Axis() for name in [name for name in free if name in DEFAULT_STEPS] or free}

    def _check(self) -> None:
        parameters, source = self.space.parameters, self.space.source
        for table, names in (("axes", self._axes), ("start", self.run.walk.start)):
            for name in names:
                if name not in parameters:
                    raise InputError(f"walk.{table}.{name} is not in {source}. {suggest(name, parameters)}")
        for name, value in self.run.walk.start.items():
            nearest = parameters[name].nearest(value)
            if identity(nearest) != identity(value):
                hint = f"The nearest allowed value is {nearest}." if is_number(value) else "Correct it."
                raise InputError(f"walk.start.{name} = {identity(value)} lies outside {source}. {hint}")


def _default_step(name: str, parameter: Parameter) -> float:
    low, high = parameter.bounds
    return parameter.step or DEFAULT_STEPS.get(name) or max((high - low) / 10, parameter.stride or 0)
