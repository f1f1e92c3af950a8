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
                point = self._ask(trial_id) or Random.propose(self, trial_id, finished)
        if not isinstance(point, Stop):
            self._points.append(point)
        return point

    def recall(self, point: Params, finished: Sequence[Trial]) -> None:
        self.claim(point)
        self._points.append(point)

    def _goals(self) -> int:
        return 1

    def _values(self, trial: Trial) -> list[float]:
        value = trial.preview if trial.score is None else trial.score
        return [self.target.objective.sign * (value or 0.0)]

    def _told_values(self, trial: Trial) -> list[float]:
        if trial.status == "failed":
            return [FAILED] * self._goals()
        if trial.status == "ok" and not trial.feasible:
            return [INFEASIBLE * (1 + self.target.objective.violation(trial.metrics))] * self._goals()
        return self._values(trial)

    @cached_property
    def _study(self) -> Any:
        import optuna

        return optuna.create_study(directions=["maximize"] * self._goals())

    def _catch_up(self, finished: Sequence[Trial]) -> None:
        """Tell Optuna the results of the trials that it knows, then show it the new ones, finished or running."""
        import optuna

        for trial in finished[self._told : len(self._numbers)]:
            self._study.tell(self._numbers[trial.trial_id], self._told_values(trial))
        self._told = len(finished)
        first, states = len(self._study.get_trials(deepcopy=False)), optuna.trial.TrialState
        for number, trial_id in enumerate(range(len(self._numbers), len(self._points)), first):
            params, distributions = to_optuna(self.space, self._points[trial_id])
            values = self._told_values(finished[trial_id]) if trial_id < len(finished) else None
            state = states.COMPLETE if values else states.RUNNING
            self._study.add_trial(
                optuna.create_trial(state=state, values=values, params=params, distributions=distributions)
            )
            self._numbers.append(number)

    def _ask(self, trial_id: int) -> Params | None:
        """TPE's next point, or None if that one was tried before.

        Asking leaves no trace that TPE reads, neither a trial nor a random state. So it proposes the same
        whether the earlier points were asked for or recalled.
        """
        import optuna

        seed = derive_seed(self.seed, "tpe", trial_id)
        self._study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=2, seed=seed, multivariate=True, group=True, constant_liar=True
        )
        asked = self._study.ask()

        def choose(name: str, parameter: Any) -> Any:
            kind = distribution(parameter)
            if isinstance(kind, optuna.distributions.CategoricalDistribution):
                return from_optuna(parameter, asked.suggest_categorical(name, kind.choices))
            suggest = asked.suggest_int if parameter.type == "int" else asked.suggest_float
            return from_optuna(parameter, suggest(name, kind.low, kind.high, step=kind.step, log=kind.log))

        point = self.space.build(choose)
        self._study.tell(asked, state=optuna.trial.TrialState.FAIL)
        return point if self.claim(point) else None


class ParetoTPE(TPE):
    """Multi-objective TPE, which aims at the whole front and not at the one best score."""

    def _goals(self) -> int:
        return len(self.target.front_metrics)

    def _values(self, trial: Trial) -> list[float]:
        if trial.status == "pruned":  # it has no metrics
            return [FAILED] * self._goals()
        return [self.target.directions[name] * trial.metrics[name] for name in self.target.front_metrics]
