"""Every combination of the parameters' values."""

import itertools
import random
from collections.abc import Sequence

from blindtune.config.schema import RunFile
from blindtune.contracts import Sampler, Stop, Target
from blindtune.errors import InputError
from blindtune.limits import MAX_GRID
from blindtune.model import Params, Trial
from blindtune.seeds import derive_seed

IN_ORDER_UP_TO = 64


class Grid(Sampler):
    def __init__(self, target: Target, run: RunFile) -> None:
        super().__init__(target, run)
        too_large = InputError(
            f"{self.space.source}: the grid is past the limit of {MAX_GRID:,} points. "
            "Use larger steps, or another sampler."
        )
        parameters = self.space.parameters
        if any(
            parameter.stride and not parameter.log and parameter.count > MAX_GRID for parameter in parameters.values()
        ):
            raise too_large
        values = {name: parameter.grid(run.search.grid_points) for name, parameter in parameters.items()}
        values |= {name: [target.defaults[name]] for name in target.swept if name in target.defaults}
        if next(itertools.islice(self.space.points(values), MAX_GRID, None), None) is not None:
            raise too_large
        self._points = list(filter(self.claim, self.space.points(values)))
        if len(self._points) > IN_ORDER_UP_TO:
            # A large grid is often cut short by n_trials, and in order it would cover only one corner.
            random.Random(derive_seed(self.seed, "grid")).shuffle(self._points)

    def natural_length(self) -> int:
        return len(self._points) + 1

    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        return self._points[trial_id - 1] if trial_id <= len(self._points) else Stop("space_exhausted")
