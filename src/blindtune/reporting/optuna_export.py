"""A study's trials as an Optuna study, for its importances and its dashboard."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from blindtune.errors import InputError
from blindtune.files import replacing
from blindtune.model import Trial
from blindtune.optuna_terms import quiet_optuna, to_optuna
from blindtune.space import Space
from blindtune.store.record import Record

FEWEST_TRIALS = 12


def _space(record: Record) -> Space:
    return Space(record.space)


def tuned(record: Record) -> list[str]:
    return [name for name, parameter in _space(record).parameters.items() if parameter.count > 1]


def _study(record: Record, trials: Sequence[Trial], storage: Any = None) -> Any:
    import optuna

    direction: Any = "maximize" if record.objective.maximize else "minimize"
    study = optuna.create_study(storage=storage, study_name=record.study_name, direction=direction)
    states, space = optuna.trial.TrialState, _space(record)
    for trial in trials:
        params, distributions = to_optuna(space, trial.point)
        state = {"ok": states.COMPLETE, "pruned": states.PRUNED, "failed": states.FAIL}[trial.status]
        facts = {
            "trial_id": trial.trial_id,
            "stage": trial.stage,
            "feasible": trial.feasible,
            **trial.metrics,
        }
        study.add_trial(
            optuna.create_trial(
                state=state, value=trial.score, params=params, distributions=distributions, user_attrs=facts
            )
        )
    return study


def importances(record: Record) -> dict[str, float]:
    """Largest first, by PED-ANOVA (Watanabe, Bansal and Hutter 2023). Empty where it would not tell the truth.

    It compares the settings of the best trials with those of all. A sweep varies only some settings, and only on the
    best trials' fits, so a study with one has no importances. Nor has one with a single setting or with few trials.
    """
    trials = [trial for trial in record.trials if trial.status == "ok"]
    names = [name for name in tuned(record) if sum(name in trial.point for trial in trials) >= FEWEST_TRIALS]
    if record.n_searched < len(record.trials) or len(names) < 2 or len({trial.score for trial in trials}) < 2:
        return {}
    import optuna

    with quiet_optuna():
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        shares = optuna.importance.get_param_importances(_study(record, trials), evaluator=evaluator, params=names)
    return dict(sorted(((name, round(share, 6)) for name, share in shares.items()), key=lambda p: (-p[1], p[0])))


def export(record: Record, database: Path) -> None:
    import optuna

    if database.exists():
        raise InputError(f"{database} exists already. Name a new file.")
    # In memory, which is quick, and keeps the path out of a URL, where % and ? have meanings.
    with quiet_optuna(), closing(sqlite3.connect(":memory:")) as memory, replacing(database) as scratch:
        _study(record, record.trials, optuna.storages.RDBStorage("sqlite://", {"creator": lambda: memory}))
        scratch.write_bytes(b"")  # says why, where SQLite would only say that it cannot
        with closing(sqlite3.connect(scratch)) as file:
            memory.backup(file)
