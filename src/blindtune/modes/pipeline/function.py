"""A Python function as the program."""

import inspect
import random
import shutil
import sys
import traceback
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from blindtune.callables import function_digests, function_name, unpack_function
from blindtune.config.loader import Config
from blindtune.contracts import Given
from blindtune.errors import FitFailed, InputError, listing, suggest
from blindtune.files import write_atomic
from blindtune.model import Json, Params
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.folds import DATA_MODES
from blindtune.modes.pipeline.outputs import with_reported
from blindtune.modes.pipeline.program import Copies, Program
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.space import Space
from blindtune.store.folder import StudyFolder

KEPT = "_state/function.pickle"
"""Only `resume` reads it, which runs the study's program in any case."""
VALUE = "value"
"""The metric's name where the function returns one number."""


class Function(Program):
    def __init__(self, config: Config, space: Space, given: Given) -> None:
        super().__init__(config)
        self._packed = given.function or self._kept(given.earlier)
        function = unpack_function(self._packed)
        self._name = function_name(function)
        self.inputs.other_digests = dict(function_digests(function))
        if config.folds.mode in DATA_MODES:
            raise config.error("folds.mode", "blindtune cannot remove rows from a function's data. Use repeats.")

        accepted = inspect.signature(function).parameters.values()
        named = {p.name: p.default for p in accepted if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted)
        required = [name for name, default in named.items() if default is inspect.Parameter.empty]
        self._takes_seed = takes_any or "seed" in named
        self._check([*space.parameters, *config.fixed], None if takes_any else list(named), required)

        stated = config.section(Pipeline).defaults
        guessed = {
            name: p.nearest(None) for name, p in space.parameters.items() if name in required or name not in named
        }
        # Another kind of default, such as None, stays unset, and the function then applies it.
        plain = {name: value for name, value in named.items() if isinstance(value, str | int | float)}
        self.base_settings = guessed | plain | stated
        self._when_inactive = {name: self.base_settings[name] for name in required if name in space.parameters}
        if names := [name for name in guessed if name not in stated and space.parameters[name].count > 1]:
            self.notes.append(
                f"Trial 0 takes a middle value or the first choice for {listing(names)}. Give your own as defaults."
            )

    def _kept(self, earlier: StudyFolder | None) -> bytes:
        if earlier is None or not (earlier.path / KEPT).exists():
            raise self.config.error("pipeline.function", "there is no function. Give it to blindtune.tune.")
        return (earlier.path / KEPT).read_bytes()

    def _check(self, settings: list[str], accepted: list[str] | None, required: list[str]) -> None:
        if "seed" in settings:
            raise InputError("space: seed is the name of the run's own seed. Give the setting another.")
        for name in settings:
            if accepted is not None and name not in accepted:
                raise InputError(f"space: {self._name} takes no keyword {name!r}. {suggest(name, accepted)}")
        if lacking := [name for name in required if name not in (*settings, "seed")]:
            raise InputError(f"{self._name} needs {listing(lacking)}. Add it to the space, or give it a default.")

    def plan_copies(self) -> Copies:
        return Copies([], {})

    def keep(self, folder: StudyFolder) -> None:
        write_atomic(folder.path / KEPT, self._packed)

    def run(self, study: Path, run_dir: str, settings: Params, data: str | None, seed: int) -> Run:
        """Each run gets a new copy of the function and seeded global generators, so no run can affect the next."""
        function = unpack_function(self._packed)
        shutil.rmtree(study / run_dir, ignore_errors=True)  # the traceback of an earlier attempt
        random.seed(seed)
        np.random.seed(seed)
        try:
            returned = function(**(self._when_inactive | settings | ({"seed": seed} if self._takes_seed else {})))
        except (Exception, SystemExit) as error:  # noqa: BLE001  (the user's code may fail in any way)
            told = "".join(
                traceback.format_exception(error.with_traceback(error.__traceback__ and error.__traceback__.tb_next))
            )
            (study / run_dir).mkdir(parents=True)
            (study / run_dir / "stderr.log").write_text(told, encoding="utf-8", errors="replace")
            reason = f"{type(error).__name__}: {' '.join(str(error).split()):.200}".removesuffix(": ")
            raise FitFailed(f"{reason}; see {run_dir}/stderr.log", told) from None
        finally:
            sys.stdout.flush()
        return with_reported(Run(metrics={}), self._metrics(returned), self)

    def _metrics(self, returned: Any) -> Json:
        if not isinstance(returned, Mapping):
            return {VALUE: _plain(returned)}
        metrics = {str(name): _plain(value) for name, value in returned.items()}
        assert self.config.objective is not None
        if VALUE in metrics or VALUE not in self.config.objective.weights or not metrics:
            return metrics
        if len(metrics) > 1:
            first, second, *_ = metrics
            raise InputError(
                f"{self._name} returns {listing(metrics)}. Say what to tune: maximize={{{first!r}: False}} minimises "
                f"one, and maximize={{{first!r}: False, {second!r}: True}} searches for the best trade-offs."
            )
        return metrics | {VALUE: next(iter(metrics.values()))}


def _plain(value: Any) -> Any:
    """A number from NumPy or the like as a float, and whatever is no number as text."""
    if getattr(value, "shape", None) in ((), (1,)):
        value = value.item()
    return float(value) if isinstance(value, Real) else value if isinstance(value, str) else repr(value)
