"""Sobol points, then Optuna's multivariate TPE. Optuna only proposes: its study lives in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from blindtune.config.schema import RunFile
from blindtune.contracts import Stop, Target
from blindtune.model import Params, Trial
from blindtune.optuna_terms import distribution, from_optuna, quiet_optuna, to_optuna
from blindtune.samplers.scatter import Random, Sobol
from blindtune.seeds import derive_seed

# TPE ignores failed trials and would propose their like again, so it hears of them as very poor ones.
INFEASIBLE = -1e15
FAILED = -1e30


class TPE(Sobol):
    def __init__(self, target: Target, run: RunFile) -> None:
        super().__init__(target, run)
        self._points: list[Params] = [target.defaults]
        self._numbers: list[int] = []
        """Optuna's number for each of our trials that it knows."""
        self._told = 0

    def needs(self, trial_id: int) -> int:
        if trial_id <= self.run.search.sobol_trials:
            return 0
        return max(0, trial_id + 1 - self.run.optimize.trials_in_flight)

    def propose(self, trial_id: int, finished: Sequence[Trial]) -> Params | Stop:
        if trial_id <= self.run.search.sobol_trials:
            point = super().propose(trial_id, finished)
        else:
            with quiet_optuna():
                self._catch_up(finished)
                point = self._ask() or Random.propose(self, trial_id, finished)
        if not isinstance(point, Stop):
            self._points.append(point)
        return point

    def _goals(self) -> int:
        return 1

    def _values(self, trial: Trial) -> list[float]:
        value = trial.preview if trial.score is None else trial.score
        return [self.target.objective.sign * (value or 0.0)]

    @cached_property
    def _study(self) -> Any:
        import optuna

        sampler = optuna.samplers.TPESampler(
            n_startup_trials=2,
            seed=derive_seed(self.seed, "tpe"),
            multivariate=True,
            group=True,
            constant_liar=True,
        )
        return optuna.create_study(directions=["maximize"] * self._goals(), sampler=sampler)

    def _catch_up(self, finished: Sequence[Trial]) -> None:
        """Show Optuna the points that it did not propose as running, then tell it the new results."""
        import optuna

        for point in self._points[len(self._numbers) :]:
            params, distributions = to_optuna(self.space, point)
            state = optuna.trial.TrialState.RUNNING
            self._numbers.append(len(self._study.get_trials(deepcopy=False)))
            self._study.add_trial(optuna.create_trial(state=state, params=params, distributions=distributions))
        for trial in finished[self._told :]:
            if trial.status == "failed":
                values = [FAILED] * self._goals()
            elif trial.status == "ok" and not trial.feasible:
                values = [INFEASIBLE * (1 + self.target.objective.violation(trial.metrics))] * self._goals()
            else:
                values = self._values(trial)
            self._study.tell(self._numbers[trial.trial_id], values)
        self._told = len(finished)

    def _ask(self) -> Params | None:
        """TPE's next point, or None if that one was tried before."""
        import optuna

        asked = self._study.ask()

        def choose(name: str, parameter: Any) -> Any:
            kind = distribution(parameter)
            if isinstance(kind, optuna.distributions.CategoricalDistribution):
                return from_optuna(parameter, asked.suggest_categorical(name, kind.choices))
            suggest = asked.suggest_int if parameter.type == "int" else asked.suggest_float
            return from_optuna(parameter, suggest(name, kind.low, kind.high, step=kind.step, log=kind.log))

        point = self.space.build(choose)
        if self.claim(point):
            self._numbers.append(asked.number)
            return point
        self._study.tell(asked, state=optuna.trial.TrialState.FAIL)
        return None


class ParetoTPE(TPE):
    """Multi-objective TPE, which aims at the whole front and not at the one best score."""

    def _goals(self) -> int:
        return len(self.target.front_metrics)

    def _values(self, trial: Trial) -> list[float]:
        if trial.status == "pruned":  # it has no metrics
            return [FAILED] * self._goals()
        return [self.target.directions[name] * trial.metrics[name] for name in self.target.front_metrics]
