"""A pipeline study of a Python function."""

import json
import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from blindtune.api.execution import Controls, execute
from blindtune.api.plan import make_plan
from blindtune.api.running import PathLike, optimize_keys
from blindtune.api.study import Study
from blindtune.callables import function_digests, function_name, pack_function, unpack_function
from blindtune.config.loader import Request
from blindtune.contracts import Given, Progress
from blindtune.errors import InputError
from blindtune.model import Json
from blindtune.space import is_number
from blindtune.store.fits import digest


def tune(
    function: Callable[..., Any],
    space: Mapping[str, Any],
    *,
    maximize: bool | Mapping[str, bool] = True,
    max_runs: int | None = None,
    defaults: Mapping[str, Any] | None = None,
    objective: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int = 1,
    out: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    fresh: bool = False,
    max_time: float | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """Find good settings for a noisy function, and test whether they beat those that you use today.

    `function` runs in other processes. It takes the settings as keywords, and `seed` if it has that argument. It
    returns a number or a dict of numbers. `space` gives each setting a pair `(low, high)`, a list of choices, or a
    table as in a search-space file. `defaults` are today's settings; else the function's own defaults are.

    For a dict of results, `maximize` names the metrics, as in `{"accuracy": True, "seconds": False}`. With several,
    the search aims at the Pareto front. `objective` holds the keys of that file instead: weights and constraints.

    The function is called at most `max_runs` times (100), the final test included. The same call continues a study
    that was interrupted. `out` is its folder; by default one under `results`, which is new for each new call.
    """
    deadline = None if max_time is None else time.monotonic() + max_time
    if not callable(function):
        raise InputError(f"tune needs a function, but got {type(function).__name__}. For a run file, use run.")
    packed, name = pack_function(function), function_name(function)
    parts = {
        "search_space": {"parameters": {key: _parameter(key, values) for key, values in space.items()}},
        "objective": _objective(maximize) | dict(objective or {}),
    }
    seeks_front = isinstance(maximize, Mapping) and len(maximize) > 1
    keys = {"pipeline.function": name, "pipeline.defaults": dict(defaults or {}), "pipeline.probe": False}
    keys |= {"folds.mode": "repeats"} | optimize_keys(
        seed=seed, study_name=name, sampler="gp_pareto" if seeks_front else "gp"
    )
    keys, parts = _as_json(keys | dict(settings or {})), _as_json(parts)
    if out is None:
        mark = digest(function_digests(unpack_function(packed)), keys, parts, list(space))[:8]
        out = Path("results", re.sub(r"\W", "_", name) + f"-{mark}")
    request = Request(None, keys | optimize_keys(max_runs=max_runs, jobs=jobs), parts)
    given = Given(function=packed, progress=progress or Progress())
    controls = Controls(given.progress, deadline, scheduler, fresh, "optimize.n_trials" in keys)
    return execute(partial(make_plan, request, Path(out), given, fresh), controls)


def _parameter(name: str, values: Any) -> Json:
    if isinstance(values, Mapping):
        return dict(values)
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"space: {name} is {values!r}. Give a pair (low, high), a list of choices, or a table.")
    choices = _as_json(list(values))
    if isinstance(values, tuple) and len(choices) == 2 and all(map(is_number, choices)):
        low, high = choices
        return {"type": "int" if isinstance(low, int) and isinstance(high, int) else "float", "low": low, "high": high}
    return {"type": "categorical", "choices": choices}


def _objective(maximize: bool | Mapping[str, bool]) -> Json:
    wanted = maximize if isinstance(maximize, Mapping) else {"value": maximize}
    overall = any(wanted.values())
    return {
        "maximize": overall,
        "weights": {name: 1.0 if bool(rises) == overall else -1.0 for name, rises in wanted.items()},
    }


def _as_json(content: Any) -> Any:
    """As the study's record will hold it."""

    def from_numpy(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise InputError(f"{value!r:.80} cannot be a setting. Use a name for it, and look that up in the function.")
        return value.tolist()

    return json.loads(json.dumps(content, default=from_numpy))
