"""Bayesian optimisation: a Gaussian process of the trials so far says where the next is most likely to gain."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from blindtune.config.schema import RunFile
from blindtune.contracts import Stop, Target
from blindtune.model import Params, Trial
from blindtune.samplers.scatter import Random, Sobol
from blindtune.seeds import derive_seed

if TYPE_CHECKING:
    from blindtune.surrogate.acquisition import Acquisition
    from blindtune.surrogate.beliefs import Beliefs, Learner

CANDIDATES, PARENTS = 160, 8
CAUTION = 3
"""The power of the chance of success in a gain. Beyond an edge no run corrects the hope, so 1 would go there often."""
STRIDES = (0.25, 0.1, 0.04)
"""Each round moves the best candidates so far by about this much, in the unit cube."""


class GaussianProcess(Sobol):
    """A few Sobol points, then the points with the best hopeful estimate, of those that are likely to be usable."""

    default_max_runs = 100
    optimism: tuple[float, ...] = (2.5, 2.5, 2.5, 0.0)
    """The standard deviations that trials add to an estimate, in turn. With 0, the best guess itself is tried."""

    def __init__(self, target: Target, run: RunFile) -> None:
        super().__init__(target, run)
        self._points: list[Params] = [target.defaults]
        varied = sum(parameter.count > 1 for parameter in self.space.parameters.values())
        self._opening = min(run.search.sobol_trials, 2 * varied + 6)

    def needs(self, trial_id: int) -> int:
        return 0 if trial_id <= self._opening else max(0, trial_id + 1 - self.run.optimize.trials_in_flight)

    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        if sum(trial.status == "ok" for trial in finished) < 2:
            point = super().propose(trial_id, finished)
        else:
            point = self._most_promising(trial_id, finished) or Random.propose(self, trial_id, finished)
        if not isinstance(point, Stop):
            self._points.append(point)
        return point

    def recall(self, point: Params, finished: Sequence[Trial]) -> None:
        self.claim(point)
        self._points.append(point)

    @cached_property
    def _learner(self) -> "Learner":
        from blindtune.surrogate.beliefs import Learner

        return Learner(self.space, self.target.objective, self.target.runs_of)

    def _most_promising(self, trial_id: int, finished: Sequence[Trial]) -> Params | None:
        """None if every candidate was tried before."""
        from blindtune.surrogate.beliefs import Beliefs, one_thread

        cube, random = self._learner.cube, np.random.default_rng(derive_seed(self.seed, "gaussian process", trial_id))
        # Failed trials count as open ones, or their part of the space would stay alluringly unknown.
        waiting = [trial.point for trial in finished if trial.status == "failed"] + self._points[len(finished) :]
        waiting_at = np.array([cube.position(point) for point in waiting[-100:]]).reshape(-1, len(cube.names))
        usable = [trial for trial in finished if trial.usable]
        optimism = self.optimism[trial_id % len(self.optimism)]
        with one_thread():
            beliefs = Beliefs(self._learner, finished)
            gain = self._acquisition(beliefs, usable, waiting_at, optimism, random) if usable else None

            def worth(positions: np.ndarray) -> np.ndarray:
                snapped = cube.snap(positions)
                return CAUTION * beliefs.log_chance_usable(snapped) + (gain(snapped) if gain else 0)

            candidates = _climb(worth, self._learner.positions(usable).clip(0, 1), cube.is_category, random)
        return next(filter(self.claim, map(cube.point, candidates)), None)

    def _acquisition(
        self,
        beliefs: "Beliefs",
        usable: Sequence[Trial],
        waiting: np.ndarray,
        optimism: float,
        random: np.random.Generator,
    ) -> "Acquisition":
        from blindtune.surrogate.acquisition import upper_bound

        to_beat = [trial for trial in usable if not beliefs.is_below_cliff(trial)] or usable
        gain = upper_bound(beliefs.score.expecting(waiting), self._learner.positions(to_beat), optimism)
        return lambda positions: gain(positions) + CAUTION * beliefs.log_chance_above_cliff(positions)


class ParetoGaussianProcess(GaussianProcess):
    """A process for each metric of the objective, aiming at the whole front and not at the one best score."""

    optimism = (1.0,)

    def _acquisition(
        self,
        beliefs: "Beliefs",
        usable: Sequence[Trial],
        waiting: np.ndarray,
        optimism: float,
        random: np.random.Generator,
    ) -> "Acquisition":
        from blindtune.surrogate.acquisition import hypervolume_improvement

        signs = {name: self.target.directions[name] for name in self.target.front_metrics}
        metrics = [beliefs.metric(name, sign).expecting(waiting) for name, sign in signs.items()]
        return hypervolume_improvement(metrics, np.vstack([self._learner.positions(usable), waiting]), optimism, random)


def _climb(
    worth: "Acquisition", starts: np.ndarray, is_category: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Candidates, best first: random ones, then rounds of ever smaller moves from the best. Steps have no gradient."""
    shape = (CANDIDATES, len(is_category))
    positions = np.vstack([random.random(shape), starts[-CANDIDATES:]])
    values = worth(positions)
    for stride in STRIDES:
        parents = positions[random.choice(np.argsort(-values, kind="stable")[:PARENTS], CANDIDATES)]
        moved = np.where(is_category, random.random(shape), parents + stride * random.normal(size=shape))
        changes = random.random(shape) < random.uniform(1 / shape[1], 1, (CANDIDATES, 1))
        children = np.where(changes, moved, parents).clip(0, 1)
        positions, values = np.vstack([positions, children]), np.concatenate([values, worth(children)])
    return positions[np.argsort(-values, kind="stable")]
