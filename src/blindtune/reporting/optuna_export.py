"""A study's trials as an Optuna study, for its dashboard."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from blindtune.errors import InputError
from blindtune.files import replacing
from blindtune.optuna_terms import quiet_optuna, to_optuna
from blindtune.space import Space
from blindtune.store.record import Record


def _study(record: Record, storage: Any) -> Any:
    import optuna

    direction: Any = "maximize" if record.objective.maximize else "minimize"
    study = optuna.create_study(storage=storage, study_name=record.study_name, direction=direction)
    states, space = optuna.trial.TrialState, Space(record.space)
    for trial in record.trials:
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


def export(record: Record, database: Path) -> None:
    import optuna

    if database.exists():
        raise InputError(f"{database} exists already. Name a new file.")
    # In memory, which is quick, and keeps the path out of a URL, where % and ? have meanings.
    with quiet_optuna(), closing(sqlite3.connect(":memory:")) as memory, replacing(database) as scratch:
        _study(record, optuna.storages.RDBStorage("sqlite://", {"creator": lambda: memory}))
        scratch.write_bytes(b"")  # says why, where SQLite would only say that it cannot
        with closing(sqlite3.connect(scratch)) as file:
            memory.backup(file)
