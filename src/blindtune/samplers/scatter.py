"""Random and Sobol points, which ignore the scores."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from blindtune.contracts import Sampler, Stop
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
            if all(own.count <= MAX_GRID for own in parameters.values()):
                values = {name: list(map(own.nth, range(int(own.count)))) for name, own in parameters.items()}
                yield from self.space.points(values)

        return points()


class Sobol(Random):
    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        point = self.space.at(next(self._sequence))
        return point if self.claim(point) else super().propose(trial_id, finished)

    @cached_property
    def _sequence(self) -> Iterator[list[float]]:
        from scipy.stats import qmc

        sobol = qmc.Sobol(len(self.space.parameters), rng=derive_seed(self.seed, "sobol"))
        while True:
            with warnings.catch_warnings(action="ignore"):  # any length but a power of two draws a warning
                block = sobol.random(64)
            yield from block.tolist()
