"""From a run file and command-line settings to one resolved config."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blindtune.config import schema
from blindtune.config.parsing import WINDOWS_PATH, flatten, read_toml, set_dotted, validate
from blindtune.errors import InputError
from blindtune.objective import Objective
from blindtune.space import Parameter, Space

PARTS = ("search_space", "objective", "folds")
INPUT_PATHS = (
    "optimize.base_config_path",
    "optimize.workflow_file",
    *(f"optimize.{part}_path" for part in PARTS),
    "data.path",
    "pipeline.data",
)
OUT_OF_SCOPE = ("variant_strategy", "post_apply_", "baseline_run_dir", "backend_profile::")


@dataclass(frozen=True)
class Request:
    """What the user asked for, before any file is read.

    `settings` are dotted keys of the run file. `parts` stand in for the files named in PARTS.
    """

    run_file: Path | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)
    base: Path | None = None


@dataclass(frozen=True)
class Config:
    source: str
    base: Path
    run: schema.RunFile
    space: Space | None
    objective: Objective | None
    objective_source: str
    folds: schema.Folds
    folds_source: str
    as_read: dict[str, Any]
    """The content of the run file and its parts, from which a study resumes if the files are gone."""

    @property
    def mode(self) -> str:
        return self.run.optimize.execution_mode

    @property
    def seed(self) -> int:
        return self.run.optimize.seed

    @property
    def fixed(self) -> dict[str, Any]:
        return dict(flatten(self.run.optimize.fixed_overrides))

    def path(self, name: str) -> Path:
        return _under(self.base, name)

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.source}: {key}: {problem}")

    def describe(self) -> dict[str, Any]:
        """The sections that this mode reads, with every default filled in."""
        sections = {"optimize", "search", *schema.SECTIONS[self.mode]}
        if self.run.optimize.sampler == "walk":
            sections.add("walk")
        return self.run.model_dump(include=sections) | {"folds": self.folds.model_dump()}


def load(request: Request) -> Config:
    source = str(request.run_file or "settings")
    raw = read_toml(request.run_file) if request.run_file else {}
    base = request.base or _base_folder(request.run_file, raw)
    if "data.path" in request.settings and isinstance(raw.get("data"), dict):
        raw["data"].pop("example", None)
    for key, value in request.settings.items():
        set_dotted(raw, key, copy.deepcopy(value))
    _refuse_out_of_scope(raw, source)
    run = validate(schema.RunFile, _with_defaults(validate(schema.RunFile, raw, source)), source)
    _check_sections(run, source)
    _check_paths(raw, base, source)

    def part(name: str) -> tuple[Any, str]:
        if name in request.parts:
            return request.parts[name], name
        path = getattr(run.optimize, f"{name}_path")
        return (read_toml(_under(base, path)), str(_under(base, path))) if path else (None, source)

    (space, space_source), (objective, objective_source), (folds, folds_source) = map(part, PARTS)
    as_read = dict(zip(("run", *PARTS), (raw, space, objective, folds), strict=True))
    return Config(
        source=source,
        base=base,
        run=run,
        space=None if space is None else parse_space(space, space_source),
        objective=None if objective is None else validate(Objective, objective, objective_source),
        objective_source=objective_source,
        folds=_parse_folds(folds, run.optimize.execution_mode, folds_source),
        folds_source=folds_source,
        as_read={name: content for name, content in as_read.items() if content is not None},
    )


def parse_space(raw: dict[str, Any], source: str) -> Space:
    _refuse_out_of_scope(raw, source)
    if isinstance(raw.get("parameters"), dict):
        raw = raw | {"parameters": _join_dotted_names(raw["parameters"])}
    return Space(validate(schema.SpaceFile, raw, source).parameters, source)


def _join_dotted_names(tables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `[parameters.a.b]` as one table inside another, where the user meant the name `a.b`."""
    joined: dict[str, Any] = {}
    for name, table in tables.items():
        nested = isinstance(table, dict) and table and all(isinstance(v, dict) for v in table.values())
        if nested and not table.keys() <= Parameter.model_fields.keys() - {"step", "low", "high", "log"}:
            joined |= _join_dotted_names(table, f"{prefix}{name}.")
        else:
            joined[prefix + name] = table
    return joined


def _parse_folds(raw: dict[str, Any] | None, mode: str, source: str) -> schema.Folds:
    allowed = schema.FOLD_MODES[mode]
    given = {} if raw is None else validate(schema.FoldFile, raw, source).folds.model_dump(exclude_unset=True)
    folds = schema.Folds.model_validate({"mode": allowed[0]} | given)
    if folds.mode not in allowed:
        raise InputError(f"{source}: folds.mode: {mode} mode takes {' or '.join(allowed)}, not {folds.mode}.")
    if folds.n_splits < 2 and folds.mode not in ("none", "backend_holdout"):
        raise InputError(f"{source}: folds.n_splits: {folds.mode} needs 2 or more, but has {folds.n_splits}.")
    return folds


def _with_defaults(run: schema.RunFile) -> dict[str, Any]:
    """Fill in the defaults that depend on the mode."""
    raw = run.model_dump(exclude_unset=True)
    optimize = raw.get("optimize", {})
    implied = "pipeline" if "base_config_path" in optimize or "pipeline" in raw else "cluster"
    mode = optimize.get("execution_mode", implied)
    raw["optimize"] = {"execution_mode": mode} | schema.OPTIMIZE_DEFAULTS[mode] | optimize
    if mode == "cluster" and raw["optimize"].get("sampler", "optuna_tpe") == "optuna_tpe":
        raw["search"] = {"prune": True, "stop_early": True} | raw.get("search", {})
    return raw


def _check_sections(run: schema.RunFile, source: str) -> None:
    mode = run.optimize.execution_mode
    foreign = {"pipeline"} if "data" in schema.SECTIONS[mode] else {"data", "cluster", "embedding"}
    if unread := sorted(foreign & run.model_fields_set):
        raise InputError(f"{source}: [{unread[0]}] has no meaning in {mode} mode. Remove it.")
    if run.data.path and run.data.example:
        raise InputError(f"{source}: data.path and data.example are both set. Remove one.")
    if run.search.prune and mode != "cluster":
        raise InputError(f"{source}: search.prune: only cluster mode can prune. Remove it.")


def _refuse_out_of_scope(raw: dict[str, Any], source: str) -> None:
    for key, _ in flatten(raw):
        if any(f".{name}" in key for name in OUT_OF_SCOPE):
            raise InputError(f"{source}: {key}: blindtune does not offer this PLEB feature. Remove the key.")


def _under(base: Path, name: str) -> Path:
    return base / (Path.home() / name[2:] if name.startswith("~/") else name.replace("\\", "/"))


def _named_paths(raw: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in flatten(raw) if key in INPUT_PATHS and isinstance(value, str)}


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # a name that is too long, or a folder that is closed to us
        return False


def _base_folder(run_file: Path | None, raw: dict[str, Any]) -> Path:
    """The run file's folder, or its git root when that holds more of the files that it names."""
    if run_file is None:
        return Path.cwd()
    own = run_file.resolve().parent
    root = next((folder for folder in (own, *own.parents) if (folder / ".git").exists()), own)
    names = _named_paths(raw).values()
    return max((own, root), key=lambda base: sum(_exists(_under(base, name)) for name in names))


def _check_paths(raw: dict[str, Any], base: Path, source: str) -> None:
    for key, name in _named_paths(raw).items():
        if not _exists(_under(base, name)):
            hint = "Correct the path." if name.isprintable() else WINDOWS_PATH
            raise InputError(f"{source}: {key}: {_under(base, name)} does not exist. {hint}")
