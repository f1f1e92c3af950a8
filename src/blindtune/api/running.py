"""Starting and resuming a study."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from blindtune.api.execution import Controls, execute
from blindtune.api.origin import restore_request
from blindtune.api.plan import HeadStart, Plan, make_plan
from blindtune.api.study import Study
from blindtune.config.loader import RUN_FILE_SUFFIXES, Request, input_paths
from blindtune.contracts import Given, Progress
from blindtune.errors import InputError
from blindtune.limits import MAX_TRIALS
from blindtune.model import Json
from blindtune.store.folder import GIVEN_TABLE, StudyFolder

HINTS, BATCH = "hints", "batch"
PathLike = str | os.PathLike[str]


def plan(
    source: Any,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    parts: Mapping[str, Any] | None = None,
    fresh: bool = False,
    given: Given | None = None,
    head_start: HeadStart | None = None,
) -> Plan:
    """Check a study. Without `given` it cannot be run. Paths in `settings` start from the working directory."""
    settings, run_file, given = dict(settings or {}), None, given or Given(dry=True)
    if not isinstance(source, str | os.PathLike):
        from blindtune.tables.reader import TEXT, is_texts

        given = replace(given, data=source)
        settings |= {"data.text": TEXT} if is_texts(source) else {}
    elif given.columns:
        raise InputError(
            'labels or hints or batch: for a file, name the column, as in settings={"data.label": "..."}, '
            'hints="..." or batch="...".'
        )
    elif not Path(source).exists():
        raise InputError(f"{source} does not exist. Name a run file or a table.")
    elif Path(source).suffix.lower() in RUN_FILE_SUFFIXES:
        run_file = Path(source)
    else:
        settings["data.path"] = source
    for key in (*input_paths(), "optimize.out_dir"):
        if isinstance(settings.get(key), str | os.PathLike):
            settings[key] = os.path.abspath(Path(settings[key]).expanduser())  # noqa: PTH100  (keeps a link's name)
    request = Request(run_file, settings, dict(parts or {}))
    return make_plan(request, Path(out) if out else None, given, fresh, head_start)


def run(
    source: Any,
    out: PathLike | None = None,
    *,
    mode: str | None = None,
    settings: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | None = None,
    objective: Mapping[str, Any] | None = None,
    folds: Mapping[str, Any] | None = None,
    labels: Any = None,
    groups: int | str | tuple[int, int] | None = None,
    hints: Any = None,
    batch: Any = None,
    clusterer: Any = None,
    n_trials: int | None = None,
    max_runs: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    max_time: float | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """Run a study on a run file, a table file, an array or a DataFrame, or continue it if `out` holds it.

    `settings` are dotted keys of the run file. `space` maps each name to its table, as in a search-space
    file, or to a list of choices. `objective` and `folds` hold the keys of those files. `labels` gives
    known classes for an array or DataFrame. `groups` is a number of groups or a range. `hints` names a column
    or, for data in memory, has a class or None for each row. `batch` likewise names a column, or has each
    row's batch. `clusterer` is a scikit-learn clusterer to tune over the `space`. `max_time` is in seconds.
    """
    started = time.monotonic()
    merged = dict(settings or {}) | optimize_keys(
        execution_mode=mode, n_trials=n_trials, max_runs=max_runs, seed=seed, jobs=jobs
    )
    if groups is not None:
        merged["cluster.groups"] = "-".join(map(str, groups)) if isinstance(groups, tuple | list) else str(groups)
    named = {name: given for name, given in {HINTS: hints, BATCH: batch}.items() if given is not None}
    merged |= {f"data.{name}": given if isinstance(given, str) else name for name, given in named.items()}
    if labels is not None:
        merged["data.label"] = "label"
    parameters = {
        name: own if isinstance(own, Mapping) else {"type": "categorical", "choices": list(own)}
        for name, own in (space or {}).items()
    }
    parts = {
        "search_space": parameters and {"parameters": parameters},
        "objective": objective and dict(objective),
        "folds": folds and {"folds": dict(folds)},
    }
    columns = {"label": labels} | {name: given for name, given in named.items() if not isinstance(given, str)}
    columns = {name: cells for name, cells in columns.items() if cells is not None}
    given = Given(columns=columns, clusterer=clusterer, progress=progress or Progress())
    planning = partial(plan, source, out, merged, {name: part for name, part in parts.items() if part}, fresh, given)
    deadline = None if max_time is None else started + max_time
    controls = Controls(given.progress, deadline, scheduler, fresh, "optimize.n_trials" in merged)
    return execute(planning, controls)


def resume(
    folder: PathLike,
    *,
    n_trials: int | None = None,
    max_runs: int | None = None,
    jobs: int | None = None,
    max_time: float | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    retry_failed: bool = False,
) -> Study:
    """Finish the study in a folder, or take it to a total of `n_trials` or of `max_runs`."""
    deadline = None if max_time is None else time.monotonic() + max_time
    study = StudyFolder(Path(folder).resolve())
    record, given = study.require(), Given(progress=progress or Progress())
    request = restore_request(record.origin, study.path)
    request.settings.pop("optimize.jobs", None)  # the next job may land on another machine
    if n_trials is None:  # where only the runs were limited, more runs mean more trials
        n_trials = (
            max(record.n_trials, max_runs or 0)
            if record.n_trials >= (record.max_runs or MAX_TRIALS)
            else record.n_trials
        )
    request.settings.update(
        optimize_keys(n_trials=n_trials, max_runs=max_runs or record.max_runs, jobs=jobs, study_name=record.study_name)
    )
    if record.origin.given:
        from blindtune.tables.keeping import load_table

        given = replace(given, data=load_table(study.path / GIVEN_TABLE))
    controls = Controls(given.progress, deadline, scheduler, fresh=False, exact_trials=True, retry_failed=retry_failed)
    return execute(partial(make_plan, request, study.path, given, False), controls)


def optimize_keys(**values: Any) -> Json:
    return {f"optimize.{key}": value for key, value in values.items() if value is not None}
