"""A PLEB workflow file, and copies of it that carry our settings."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blindtune.errors import InputError
from blindtune.model import Json, Params
from blindtune.modes.pipeline.program import Program, apply_assignments, assignment, write_settings

WRITES_ELSEWHERE = ("ingest", "optimize")


class Workflow:
    def __init__(self, program: Program) -> None:
        config, optimize = program.config, program.config.run.optimize
        name = optimize.workflow_file or optimize.base_config_path
        if name is None:
            raise config.error("optimize.workflow_file", "workflow mode needs it. Name the workflow file.")
        self.path = config.path(name)
        self.content = program.read_settings(self.path)
        self._folders = (self.path.parent, config.base)
        if "config" not in self.content and optimize.workflow_file and optimize.base_config_path:
            self.content["config"] = str(config.path(optimize.base_config_path))
        if not isinstance(self.content.get("config"), str):
            raise InputError(f"{self.path}: config: a workflow must name its pipeline config. Add the key.")
        self.files = [self.path, *self._make_paths_absolute()]
        for path in self.files:
            program.inputs.track(path)
        self.config_path = Path(self.content["config"])
        self.settings = program.read_settings(self.config_path)
        apply_assignments(self.settings, self.content.get("set", []))
        self.settings |= self.content.get("overrides", {})

    def refuse_steps_that_write_elsewhere(self) -> None:
        for table in _tables(self.content):
            for step in table.get("steps", []):
                name = step if isinstance(step, str) else step.get("name", next(iter(step), ""))
                if name in WRITES_ELSEWHERE:
                    raise InputError(f"{self.path}: an {name} step writes outside the trial's folder. Remove it.")

    def write(self, folder: Path, settings: Params, confining: Params | None = None) -> Path:
        """`confining` are the paths that keep a run inside its folder; no step may set its own."""
        content, confining = copy.deepcopy(self.content), confining or {}
        ours = [assignment(key, value) for key, value in (settings | confining).items()]
        for table in _tables(content):
            # `overrides` beats `set`, and a step with a config of its own ignores the top-level `set`.
            yielding = settings | confining if table is content else confining
            if "overrides" in table:
                table["overrides"] = {k: v for k, v in table["overrides"].items() if k not in yielding}
            stated = [text for text in table.get("set", []) if text.partition("=")[0].strip() not in confining]
            if table is content:
                table["set"] = stated + ours
            elif "config" in table or "set" in table:
                table["set"] = (ours if "config" in table else []) + stated
        return write_settings(folder / self.path.name, content)

    def _make_paths_absolute(self) -> Iterator[Path]:
        for table in _tables(self.content):
            if isinstance(table.get("config"), str):
                found = self._find(table["config"])
                if found is None:
                    raise InputError(f"{self.path}: config: {table['config']} does not exist. Correct the path.")
                table["config"] = str(found)
                yield found
            if isinstance(names := table.get("set_from_toml"), list):  # an earlier step may write these
                table["set_from_toml"] = [str(self._find(name) or name) for name in names]
                yield from filter(None, map(self._find, names))

    def _find(self, name: str) -> Path | None:
        return next((folder / name for folder in self._folders if (folder / name).is_file()), None)


def _tables(node: Any) -> Iterator[Json]:
    """The workflow itself, and each group, loop and step in it."""
    if isinstance(node, dict):
        yield node
        node = [value for key, value in node.items() if key != "overrides"]
    if isinstance(node, list):
        for item in node:
            yield from _tables(item)
