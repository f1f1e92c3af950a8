"""Any program, started from the user's argument list."""

import copy
import json
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from blindtune.config.loader import Config
from blindtune.config.parsing import flatten, set_dotted
from blindtune.errors import InputError, listing, suggest
from blindtune.model import Params
from blindtune.modes.pipeline.datasets import Dataset, TableData, TimData, pulsars_under
from blindtune.modes.pipeline.final_test import why_untested
from blindtune.modes.pipeline.folds import DATA_MODES, plan_removals
from blindtune.modes.pipeline.inputs import takes_a_script
from blindtune.modes.pipeline.program import Copies, Launch, write_settings
from blindtune.modes.pipeline.pulsar.workflow import Workflow
from blindtune.modes.pipeline.run import ExternalProgram
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.space import Space
from blindtune.tables.table import Form

PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w.-]*)\}")


class Command(ExternalProgram):
    def __init__(self, config: Config, space: Space) -> None:
        super().__init__(config)
        run = config.run
        self._arguments = list(config.section(Pipeline).command or ())
        self._workflow = Workflow(self) if config.mode == "workflow" else None
        name = run.optimize.base_config_path
        self._config_name = Path(name).name if name else "config.toml"
        self._base_config = self.read_settings(config.path(name)) if name else {}
        self.base_settings = self._workflow.settings if self._workflow else self._base_config
        self._data = config.path(data) if (data := config.section(Pipeline).data) else None
        # An inactive or unset setting still needs a value where the command names it.
        self._fallbacks = {name: parameter.nearest(None) for name, parameter in space.parameters.items()}
        self._stated = dict(flatten(self.base_settings)) | dict(flatten(config.section(Pipeline).defaults))
        self._fallbacks |= self._stated
        self._used = set(PLACEHOLDER.findall(json.dumps([self._arguments, list(config.fixed.values())])))
        self._check(space)
        if self._data:
            self.inputs.track(self._data)
        self.inputs.track_command(self._arguments)

    def _check(self, space: Space) -> None:
        config, names = self.config, [*space.parameters, *self.config.fixed]
        known = ["config", "out_dir", "data", "seed", "flags", "python", *(f"param.{name}" for name in names)]
        known += ["workflow"] if self._workflow else []
        for argument in self._arguments:
            # An argument with spaces may be a script, whose braces are its own.
            for found in PLACEHOLDER.findall(argument):
                if found not in known and (len(argument.split()) == 1 or found.startswith("param.")):
                    raise config.error("pipeline.command", f"{{{found}}} is unknown. {suggest(found, known)}")
            if "{flags}" in argument and argument != "{flags}":
                raise config.error("pipeline.command", "{flags} must be an argument of its own.")
        for name in config.section(Pipeline).flags:
            if name not in names:
                raise config.error(f"pipeline.flags.{name}", f"there is no such setting. {suggest(name, names)}")
        if self._arguments[0] != "{python}":
            self.require_program(self._arguments[0], "pipeline.command")

        used = self._used
        reduces = config.folds.mode in DATA_MODES
        if self._data is None and ("data" in used or reduces):
            raise config.error("pipeline.data", "{data} and folds need it. Name a table or a par/tim folder.")
        if reduces and "data" not in used:
            raise config.error("pipeline.command", "without {data} a fold would remove nothing. Add it.")
        unset = [
            name for name, parameter in space.parameters.items() if parameter.count > 1 and name not in self._stated
        ]
        if guessed := [f"{name} = {_word(self._fallbacks[name])}" for name in unset if f"param.{name}" in used]:
            self.notes.append(f"Trial 0 runs with {listing(guessed)}. Give your own values in pipeline.defaults.")
        unused = [name for name in space.parameters if f"param.{name}" not in used]
        if unused and not used & {"config", "flags", "workflow"}:
            self.notes.append(f"The command does not pass these settings to the program: {listing(unused)}.")

    def plan_copies(self) -> Copies:
        config, data = self.config, self._data
        if data and data.is_dir():
            present = pulsars_under(data)
            chosen = (self.base_settings | config.fixed).get("pulsars")
            mentions = json.dumps([self._arguments, self.base_settings, config.fixed], default=str)
            named = chosen if isinstance(chosen, list) else [name for name in present if name in mentions]
            self.pulsars = named or present
        if data is None or "data" not in self._used:
            return Copies([], {})
        if config.folds.mode in DATA_MODES:
            return self._copies(data, self._read(data))
        if why_untested(config) or config.section(Pipeline).test_on == "seeds":
            return Copies([], {})
        try:  # no fold needs it, so the data may be of any kind
            dataset = self._read(data)
            with tempfile.TemporaryDirectory() as scratch:
                dataset.write_without(np.arange(len(dataset)) > 0, Path(scratch) / data.name)
        except InputError:
            self.notes.append(f"{data.name} cannot be cut into blocks of rows, so the verdict is for this data alone.")
            return Copies([], {})
        return self._copies(data, dataset)

    def _read(self, data: Path) -> Dataset:
        config = self.config
        form = Form(**config.section(Pipeline).form(), section="pipeline", expected=(config.folds.time_col,))
        return TimData(data, self.pulsars) if data.is_dir() else TableData(data, form)

    def _copies(self, data: Path, dataset: Dataset) -> Copies:
        config = self.config
        labels, removals = plan_removals(dataset, config.folds, config.seed, config.folds_source)
        self.notes += dataset.notes

        def write(removed: np.ndarray, folder: Path) -> None:
            dataset.write_without(removed, folder / data.resolve().name)

        return Copies(labels, {name: partial(write, removed) for name, removed in removals.items()})

    def command(self, launch: Launch) -> list[str]:
        data = launch.data / self._data.resolve().name if launch.data and self._data else self._data
        values = {"out_dir": str(launch.out_dir), "data": str(data), "seed": str(launch.seed)}
        settings = {
            name: _fill(value, values) if name in self.config.fixed and isinstance(value, str) else value
            for name, value in launch.settings.items()
        }
        merged = copy.deepcopy(self._base_config)
        for name, value in settings.items():
            set_dotted(merged, name, value)
        values |= {f"param.{name}": _word(value) for name, value in (self._fallbacks | settings).items()}
        values["config"] = str(write_settings(launch.folder / self._config_name, merged))
        values["python"] = sys.executable
        if self._workflow:
            values["workflow"] = str(self._workflow.write(launch.folder, settings))

        arguments: list[str] = []
        for argument in self._arguments:
            if argument == "{flags}":
                arguments += self._flags(settings)
            elif takes_a_script(arguments):
                arguments.append(_fill(argument, {key: shlex.quote(text) for key, text in values.items()}))
            else:
                arguments.append(_fill(argument, values))
        return arguments

    def _flags(self, settings: Params) -> Iterator[str]:
        for name, value in settings.items():
            flag = self.config.section(Pipeline).flags.get(name, name.replace("_", "-"))
            if isinstance(flag, dict):
                flag, value = flag.get("true" if value else "false", ""), True
            if not flag or value is False:
                continue
            flag = flag if flag.startswith("-") else f"--{flag}"
            if value is True:
                yield flag
            elif isinstance(value, list):
                yield from (flag, *map(_word, value))
            elif re.fullmatch(r"-(?![\d.]+$).*", _word(value)):  # alone, it would be taken for an option
                yield f"{flag}={_word(value)}"
            else:
                yield from (flag, _word(value))


def _fill(template: str, values: dict[str, str]) -> str:
    """In one pass, so that braces inside a value stay text."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
