"""Random and Sobol points, which ignore the scores."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from blindtune.config.schema import RunFile
from blindtune.contracts import Sampler, Stop, Target
from blindtune.limits import MAX_GRID
from blindtune.model import Params, Trial
from blindtune.seeds import derive_seed

DRAWS = 200


class Random(Sampler):
    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        rng = np.random.default_rng(derive_seed(self.seed, "random", trial_id))
        draws = (self.space.at(rng.random(len(self.space.parameters)).tolist()) for _ in range(DRAWS))
        # When draws keep landing on old points, few are left, and only a listing can find them all.
        return next(filter(self.claim, itertools.chain(draws, self._listing)), Stop("space_exhausted"))

    @cached_property
    def _listing(self) -> Iterator[Params]:
        def points() -> Iterator[Params]:
            parameters = self.space.parameters
            if all(parameter.count <= MAX_GRID for parameter in parameters.values()):
                values = {
                    name: list(map(parameter.nth, range(int(parameter.count))))
                    for name, parameter in parameters.items()
                }
                yield from self.space.points(values)

        return points()


class Sobol(Random):
    def __init__(self, target: Target, run: RunFile) -> None:
        super().__init__(target, run)
        self._drawn: list[list[float]] = []

    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        while len(self._drawn) < trial_id:
            with warnings.catch_warnings(action="ignore"):  # any length but a power of two draws a warning
                self._drawn += self._sobol.random(64).tolist()
        point = self.space.at(self._drawn[trial_id - 1])
        return point if self.claim(point) else super().propose(trial_id, finished)

    @cached_property
    def _sobol(self) -> Any:
        from scipy.stats import qmc

        return qmc.Sobol(len(self.space.parameters), rng=derive_seed(self.seed, "sobol"))
