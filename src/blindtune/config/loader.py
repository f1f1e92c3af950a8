"""From a run file and command-line settings to one resolved config."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import create_model

from blindtune.config import schema
from blindtune.config.mode import Mode, all_modes, mode_named
from blindtune.config.parsing import WINDOWS_PATH, flatten, merged, read_toml_or_json, set_dotted, validate
from blindtune.errors import InputError
from blindtune.model import Json, Section
from blindtune.objective import Objective
from blindtune.space import Parameter, Space

S = TypeVar("S", bound=Section)
RUN_FILE_SUFFIXES = (".toml", ".tml", ".json")
PARTS = {"search_space": "parameters", "objective": "objective", "folds": "folds"}
"""What may have a file of its own, and the table that holds it in the run file."""
NO_TABLE = " If it is a table, save it as CSV or Parquet."
OUT_OF_SCOPE = ("variant_strategy", "post_apply_", "baseline_run_dir", "backend_profile::")


@dataclass(frozen=True)
class Request:
    """What the user asked for, before any file is read.

    `settings` are dotted keys of the run file. `parts` stand in for the files named in PARTS.
    """

    run_file: Path | None = None
    settings: Json = field(default_factory=dict)
    parts: Json = field(default_factory=dict)
    base: Path | None = None


@dataclass(frozen=True)
class Config:
    source: str
    base: Path
    run: schema.RunFile
    sections: dict[str, Section]
    space: Space | None
    objective: Objective | None
    constraints: dict[str, float]
    """Those of an objective that has no weights."""
    objective_source: str
    folds: schema.Folds
    folds_source: str
    as_read: Json
    """The content of the run file and its parts, from which a study resumes if the files are gone."""

    @property
    def mode(self) -> str:
        return self.run.optimize.execution_mode

    @property
    def seed(self) -> int:
        return self.run.optimize.seed

    @property
    def fixed(self) -> Json:
        return dict(flatten(self.run.optimize.fixed_overrides))

    def section(self, kind: type[S]) -> S:
        return cast(S, self.sections[kind.key()])

    def objective_or(self, default: Objective) -> Objective:
        return self.objective or default.model_copy(update={"constraints": self.constraints})

    def path(self, name: str) -> Path:
        return _under(self.base, name)

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.source}: {key}: {problem}")

    def describe(self) -> Json:
        """The sections that this mode reads, with every default filled in."""
        walks = self.run.optimize.sampler == "walk"
        tables = {**dict(self.run), **self.sections, "folds": self.folds}
        return {name: table.model_dump() for name, table in tables.items() if name != "walk" or walks}


def input_paths() -> list[str]:
    """The keys that name an input file."""
    shared = ("base_config_path", "workflow_file", *(f"{part}_path" for part in PARTS))
    return [*(f"optimize.{key}" for key in shared), *(key for mode in all_modes().values() for key in mode.paths)]


def load(request: Request, inherited: Json | None = None) -> Config:
    """`inherited` are dotted keys that take the place of today's defaults."""
    source = str(request.run_file or "settings")
    raw = _read_run_file(request.run_file) if request.run_file else {}
    base = request.base or _base_folder(request.run_file, raw)
    if "data.path" in request.settings and isinstance(raw.get("data"), dict):
        raw["data"].pop("example", None)
    for name in request.parts:
        raw.pop(PARTS[name], None)
    for key, value in request.settings.items():
        set_dotted(raw, key, copy.deepcopy(value))
    _refuse_out_of_scope(raw, source)
    optimize = validate(_run_model(), raw, source).optimize
    _check_paths(raw, base, source)

    def part(name: str) -> tuple[Json | None, str]:
        """Keys of the run file beat those of the part's own file."""
        path, own = getattr(optimize, f"{name}_path"), raw.pop(PARTS[name], None)
        if name in request.parts:
            content, places = request.parts[name], [name]
        else:
            content, places = (read_toml_or_json(_under(base, path)), [str(_under(base, path))]) if path else ({}, [])
        if own is None:
            return (_as_file(name, content), places[0]) if places else (None, source)
        own, place = (own, f"{source}: [objective]") if name == "objective" else ({PARTS[name]: own}, source)
        return merged(_as_file(name, content), _as_file(name, own)), " with ".join([*places, place])

    (space, space_source), (objective, objective_source), (folds, folds_source) = map(part, PARTS)
    run, sections = _parse_run(raw, (folds or {}) | (space or {}), inherited or {}, source)
    as_read = dict(zip(("run", *PARTS), (raw, space, objective, folds), strict=True))
    constraints = {}
    if (
        objective
        and objective.keys() == {"constraints"}
        and mode_named(run.optimize.execution_mode).has_default_objective
    ):
        constraints, objective = (
            validate(Objective, {"weights": {"any": 1.0}} | objective, objective_source).constraints,
            None,
        )
    return Config(
        source=source,
        base=base,
        run=run,
        sections=sections,
        space=None if space is None else parse_space(space, space_source),
        objective=None if objective is None else validate(Objective, objective, objective_source),
        constraints=constraints,
        objective_source=objective_source,
        folds=_parse_folds(folds, run.optimize.execution_mode, folds_source),
        folds_source=folds_source,
        as_read={name: content for name, content in as_read.items() if content is not None},
    )


def _read_run_file(path: Path) -> Json:
    """As PLEB reads it: the keys of `[optimize]` may stand without that table, and null is unset."""
    try:
        raw = read_toml_or_json(path)
    except InputError as error:
        raise InputError(f"{error}{NO_TABLE * (path.suffix.lower() == '.json')}") from None
    if path.suffix.lower() == ".json" and not raw.keys() & {*_run_model().model_fields, *schema.Optimize.model_fields}:
        raise InputError(f"{path}: it has no key of a run file.{NO_TABLE}")
    if "optimize" not in raw:
        loose = [key for key, value in raw.items() if key == "fixed_overrides" or not isinstance(value, dict)]
        raw |= {"optimize": {key: raw.pop(key) for key in loose}} if loose else {}
    if isinstance(raw.get("optimize"), dict):
        raw["optimize"] = {key: value for key, value in raw["optimize"].items() if value is not None}
    return raw


def _as_file(part: str, content: Json) -> Json:
    """One spelling of a part. PLEB lets a fold file go without its table."""
    if part == "search_space" and isinstance(content.get("parameters"), dict):
        return content | {"parameters": _join_dotted_names(content["parameters"])}
    return {"folds": content} if part == "folds" and "folds" not in content else content


def parse_space(raw: Json, source: str) -> Space:
    _refuse_out_of_scope(raw, source)
    return Space(validate(schema.SpaceFile, _as_file("search_space", raw), source).parameters, source)


def _join_dotted_names(tables: Json, prefix: str = "") -> Json:
    """TOML reads `[parameters.a.b]` as one table inside another, where the user meant the name `a.b`."""
    joined: Json = {}
    for name, table in tables.items():
        nested = isinstance(table, dict) and table and all(isinstance(v, dict) for v in table.values())
        if nested and not table.keys() <= Parameter.model_fields.keys() - {"step", "low", "high", "log"}:
            joined |= _join_dotted_names(table, f"{prefix}{name}.")
        else:
            joined[prefix + name] = table
    return joined


def _parse_folds(raw: Json | None, mode: str, source: str) -> schema.Folds:
    allowed = mode_named(mode).fold_modes
    given = {} if raw is None else validate(schema.FoldFile, raw, source).folds.model_dump(exclude_unset=True)
    folds = schema.Folds.model_validate({"mode": allowed[0]} | given)
    if folds.mode not in allowed:
        raise InputError(f"{source}: folds.mode: {mode} mode takes {' or '.join(allowed)}, not {folds.mode}.")
    if folds.n_splits < 2 and folds.mode not in ("none", "backend_holdout"):
        raise InputError(f"{source}: folds.n_splits: {folds.mode} needs 2 or more, but has {folds.n_splits}.")
    return folds


def _run_model() -> type[schema.RunFile]:
    """The run file with the tables of every mode."""
    tables: dict[str, Any] = {kind.key(): (kind, kind()) for mode in all_modes().values() for kind in mode.sections}
    tables |= dict.fromkeys(PARTS.values(), (Json, {}))
    return create_model("RunFile", __base__=schema.RunFile, **tables)


def _parse_run(raw: Json, parts: Json, inherited: Json, source: str) -> tuple[schema.RunFile, dict[str, Section]]:
    modes, stated = all_modes(), dict(flatten(raw | parts))
    implied = (name for name, mode in modes.items() if {*stated, *raw} & {*mode.implied_by})
    name = stated.get("optimize.execution_mode") or next(implied, next(iter(modes)))
    mode, filled = mode_named(name, f"{source}: optimize.execution_mode"), copy.deepcopy(raw)
    for key, value in (mode.defaults(stated) | inherited | {"optimize.execution_mode": name}).items():
        if key not in stated:
            set_dotted(filled, key, value)
    run = validate(_run_model(), filled, source)
    _check_sections(raw, name, modes, source)
    if run.search.prune and not mode.prunes:
        raise InputError(f"{source}: search.prune: {name} mode cannot prune. Remove it.")
    shared = schema.RunFile(optimize=run.optimize, search=run.search, walk=run.walk)
    return shared, {kind.key(): getattr(run, kind.key()) for kind in mode.sections}


def _check_sections(raw: Json, name: str, modes: dict[str, Mode], source: str) -> None:
    """Modes that share a table may share a run file, so that `--mode` switches between them."""
    kin = (mode for mode in modes.values() if {*mode.sections} & {*modes[name].sections})
    known = {*schema.RunFile.model_fields, *(kind.key() for mode in kin for kind in mode.sections)}
    if unread := sorted(raw.keys() - known):
        raise InputError(f"{source}: [{unread[0]}] has no meaning in {name} mode. Remove it.")


def _refuse_out_of_scope(raw: Json, source: str) -> None:
    for key, _ in flatten(raw):
        if any(f".{name}" in key for name in OUT_OF_SCOPE):
            raise InputError(f"{source}: {key}: blindtune does not offer this PLEB feature. Remove the key.")


def _under(base: Path, name: str) -> Path:
    return base / (Path.home() / name[2:] if name.startswith("~/") else name.replace("\\", "/"))


def _named_paths(raw: Json) -> dict[str, str]:
    return {key: value for key, value in flatten(raw) if key in input_paths() and isinstance(value, str)}


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # a name that is too long, or a folder that is closed to us
        return False


def _base_folder(run_file: Path | None, raw: Json) -> Path:
    """The run file's folder, or its git root when that holds more of the files that it names."""
    if run_file is None:
        return Path.cwd()
    own = run_file.resolve().parent
    root = next((folder for folder in (own, *own.parents) if (folder / ".git").exists()), own)
    names = _named_paths(raw).values()
    return max((own, root), key=lambda base: sum(_exists(_under(base, name)) for name in names))


def _check_paths(raw: Json, base: Path, source: str) -> None:
    for key, name in _named_paths(raw).items():
        if not _exists(_under(base, name)):
            hint = "Correct the path." if name.isprintable() else WINDOWS_PATH
            raise InputError(f"{source}: {key}: {_under(base, name)} does not exist. {hint}")
