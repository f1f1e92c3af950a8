"""Whether a folder still holds the study that is being asked for."""

import json
from importlib.metadata import version
from typing import Any

from blindtune.config.loader import Config, input_paths
from blindtune.config.mode import mode_named
from blindtune.config.parsing import flatten
from blindtune.contracts import Target
from blindtune.errors import InputError
from blindtune.model import Json
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Fingerprint, Record

WITHOUT_EFFECT = ("jobs", "n_trials", "max_runs", "out_dir", "study_name", "keep_trial_runs", "write_best_config")
LIBRARY = "version of "
NAMED_DIFFERENCES = 8
REMEDY = "\nUndo the change, use another --out, or add --fresh to `run` to move that study aside."


def _shaping(keys: Json, mode: str) -> Json:
    """Those that shape the search. The files that paths name count by their content."""
    outside = {*input_paths(), *(f"optimize.{key}" for key in WITHOUT_EFFECT), *mode_named(mode).revisable}
    return {key: value for key, value in keys.items() if key not in outside}


def library_versions(target: Target) -> dict[str, str]:
    return {name: version(name) for name in ("blindtune", *target.libraries)}


def fingerprint(config: Config, target: Target) -> Fingerprint:
    described = config.describe() | {"parameters": target.space.describe(), "objective": target.objective.model_dump()}
    facts = _shaping(dict(flatten(described)), config.mode)
    facts["order of parameters"] = list(target.space.parameters)
    facts["order of walk.axes"] = list(config.run.walk.axes) if "walk" in described else []
    facts |= {LIBRARY + name: version(name) for name in target.libraries}
    return Fingerprint(
        json.loads(json.dumps(facts)), json.loads(json.dumps(target.inputs)), mode_named(config.mode).method
    )


def is_replayable(record: Record) -> bool:
    return record.fingerprint.method == mode_named(record.mode).method


def _stated(record: Record) -> Json:
    """What the user wrote, in the run file, its parts or on the command line, under the keys of the facts."""
    parts = dict(record.origin.as_read)
    tables = parts.pop("run") | parts.pop("search_space", {}) | parts.pop("folds", {}) | parts
    return _shaping(dict(flatten(tables)), record.mode)


def inherited_defaults(stored: Record) -> Json:
    """A study keeps the defaults that it began with, whatever a later release makes of them."""
    run = {name: table for name, table in stored.settings.items() if name != "folds"}
    stated = _stated(stored)
    return {key: value for key, value in _shaping(dict(flatten(run)), stored.mode).items() if key not in stated}


def is_revised(stored: Record, new: Record) -> bool:
    was, now = (
        dict(flatten(record.settings if is_replayable(stored) else record.origin.as_read["run"]))
        for record in (stored, new)
    )
    known = was | dict(flatten(new.origin.as_read["run"]))  # a newer key changes nothing while it has its default
    is_steered_anew = new.steering != stored.steering
    return is_steered_anew or any(
        was.get(key) != now.get(key) for key in mode_named(new.mode).revisable if key in known
    )


def check_same_study(stored: Record, new: Record, target: Target, folder: StudyFolder) -> None:
    if stored.mode != new.mode:
        raise InputError(f"{folder.path} holds a study with execution_mode = {stored.mode}, not {new.mode}.{REMEDY}")
    if differences := target.changed_inputs(stored, folder) + _changed_facts(stored, new):
        rest = len(differences) - NAMED_DIFFERENCES
        lines = differences[:NAMED_DIFFERENCES] + [f"and {rest} more"] * (rest > 0)
        raise InputError("\n  ".join([f"{folder.path} holds a different study:", *lines]) + REMEDY)


def check_same_libraries(stored: Record, new: Record, folder: StudyFolder) -> None:
    """Before new fits join stored ones. A study that has nothing left to compute does not need this."""
    was, now = stored.fingerprint.facts, new.fingerprint.facts
    changed = [key for key in was if key.startswith(LIBRARY) and was[key] != now.get(key, was[key])]
    if changed and is_replayable(stored):
        lines = [f"the {key} was {was[key]} and is now {now[key]}" for key in changed]
        raise InputError(
            "\n  ".join([f"{folder.path} needs new fits, but its libraries have changed:", *lines]) + REMEDY
        )


def _changed_facts(stored: Record, new: Record) -> list[str]:
    was, now = stored.fingerprint.facts, new.fingerprint.facts
    if is_replayable(stored):
        # A key that did not exist when the study began changes nothing while it has its default.
        stated = _stated(new)
        now = {key: value for key, value in now.items() if key in was or key in stated or key.startswith("parameters.")}
    else:  # nothing of an earlier method is replayed, so only what the user asked for has to match
        was, now = (_stated(record) | {"optimize.execution_mode": record.mode} for record in (stored, new))
    changed = (key for key in _shaping(was | now, new.mode) if was.get(key) != now.get(key))
    return [
        f"{key} was {_shown(was.get(key))} and is now {_shown(now.get(key))}"
        for key in changed
        if not key.startswith(LIBRARY)
    ]


def _shown(value: Any) -> str:
    return "unset" if value is None else f"{json.dumps(value):.100}"
