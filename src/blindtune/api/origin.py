"""Where a study came from, and whether it is still the same study."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from blindtune.config.loader import INPUT_PATHS, PARTS, Config, Request
from blindtune.config.parsing import flatten
from blindtune.contracts import Target
from blindtune.errors import InputError
from blindtune.model import Record

OUTSIDE_FINGERPRINT = (
    *INPUT_PATHS,
    *(
        f"optimize.{key}"
        for key in ("jobs", "n_trials", "out_dir", "study_name", "keep_trial_runs", "write_best_config")
    ),
)
"""Keys that change no result. The files that paths name count by their content."""
NAMED_DIFFERENCES = 8
REMEDY = "\nUndo the change, use another --out, or add --fresh to `run` to move that study aside."


def describe_origin(request: Request, config: Config, folder: Path) -> dict[str, Any]:
    def both_ways(path: Path) -> list[str]:
        return [os.path.relpath(path, folder), str(path)]

    paths = {key: Path(value) for key, value in request.settings.items() if key in INPUT_PATHS and value}
    return {
        "run_file": request.run_file and both_ways(request.run_file.resolve()),
        "base": both_ways(config.base),
        "paths": {key: both_ways(config.path(str(path))) for key, path in paths.items()},
        "settings": request.settings,
        "parts": request.parts,
        "as_read": config.as_read,
    }


def restore_request(origin: dict[str, Any], folder: Path) -> Request:
    """Paths are tried from the study folder first, so that a study can move together with its data."""

    def found(ways: list[str]) -> Path:
        moved = Path(os.path.normpath(folder / ways[0]))
        return moved if moved.exists() else Path(ways[1])

    paths = {key: str(found(ways)) for key, ways in origin["paths"].items()}
    if origin["run_file"] and found(origin["run_file"]).exists():
        return Request(found(origin["run_file"]), origin["settings"] | paths, origin["parts"])
    parts = dict(origin["as_read"])
    settings = parts.pop("run") | paths | {f"optimize.{part}_path": None for part in PARTS}
    return Request(None, settings, parts, found(origin["base"]))


def library_versions(target: Target) -> dict[str, str]:
    return {name: version(name) for name in ("blindtune", *target.libraries)}


def fingerprint(config: Config, target: Target) -> dict[str, Any]:
    described = config.describe() | {
        "parameters": target.space.describe(),
        "objective": target.objective.model_dump(),
    }
    facts = {key: value for key, value in flatten(described) if key not in OUTSIDE_FINGERPRINT}
    facts["order of parameters"] = list(target.space.parameters)
    facts["order of walk.axes"] = list(config.run.walk.axes) if "walk" in described else []
    facts |= {f"version of {name}": version(name) for name in target.libraries}
    return json.loads(json.dumps({"facts": facts, "inputs": target.inputs}))


def check_same_study(stored: Record, new: Record, folder: Path) -> None:
    if stored.mode != new.mode:
        raise InputError(f"{folder} holds a study with execution_mode = {stored.mode}, not {new.mode}.{REMEDY}")
    was, now = stored.fingerprint["facts"], new.fingerprint["facts"]
    differences = [
        f"{key} was {_shown(was.get(key))} and is now {_shown(now.get(key))}"
        for key in was | now
        if was.get(key) != now.get(key)
    ]
    # A file that the command names but that did not exist at the start is one that the program writes.
    inputs = new.fingerprint["inputs"]
    differences += [f"{key} changed" for key, value in stored.fingerprint["inputs"].items() if inputs.get(key) != value]
    if differences:
        rest = len(differences) - NAMED_DIFFERENCES
        lines = differences[:NAMED_DIFFERENCES] + [f"and {rest} more"] * (rest > 0)
        raise InputError("\n  ".join([f"{folder} holds a different study:", *lines]) + REMEDY)


def _shown(value: Any) -> str:
    return "unset" if value is None else f"{json.dumps(value):.100}"
