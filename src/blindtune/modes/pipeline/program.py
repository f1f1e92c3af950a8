"""What the pipeline target needs to know of a program."""

import hashlib
import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from blindtune.config.loader import Config
from blindtune.config.parsing import parse_assignment, read_json, read_toml, set_dotted
from blindtune.model import Params


@dataclass(frozen=True)
class Launch:
    """One run of the program."""

    folder: Path
    settings: Params
    data: Path | None
    """The prepared copy of the data, if there is one."""
    seed: int

    @property
    def out_dir(self) -> Path:
        return self.folder / "out"

    @property
    def scratch(self) -> Path:
        """Removed when the run ends."""
        return self.folder / "scratch"


Writer = Callable[[Path], None]


@dataclass(frozen=True)
class Copies:
    """The datasets to build once for a study. Each writer is given the folder to fill."""

    labels: list[str]
    folds: list[Writer]
    full: Writer | None = None


class Program(ABC):
    """Goes to the workers, so it holds paths and settings but no data."""

    base_settings: dict[str, Any]
    """The base config, as the program would see it without us."""
    pulsars: Sequence[str] = ()
    """Those that must each get a QC table."""
    reports_own_metrics = True

    def __init__(self, config: Config) -> None:
        self.config = config
        self.notes: list[str] = []
        self.inputs: dict[str, Any] = {}

    @abstractmethod
    def plan_copies(self) -> Copies:
        """Read the data and check the folds, writing nothing."""

    @abstractmethod
    def command(self, launch: Launch) -> list[str]:
        """Write the files that this run needs into its folder, and give the argument list."""

    def track(self, path: Path) -> None:
        """Make a resume depend on a file's content."""
        with path.open("rb") as file:
            name = path.relative_to(self.config.base) if path.is_relative_to(self.config.base) else path.name
            self.inputs[f"file {name}"] = hashlib.file_digest(file, "sha256").hexdigest()

    def read_settings(self, path: Path) -> dict[str, Any]:
        settings = read_json(path) if path.suffix.lower() == ".json" else read_toml(path)
        self.track(path)
        return settings

    def require_program(self, name: str, key: str) -> None:
        if shutil.which(str(self.config.base / name) if "/" in name else name) is None:
            where = f"an executable file in {self.config.base}" if "/" in name else "on the PATH"
            raise self.config.error(key, f"the program {name!r} is not {where}. Install it, or correct the name.")


def write_settings(path: Path, settings: dict[str, Any]) -> Path:
    text = json.dumps(settings, indent=2) if path.suffix.lower() == ".json" else tomli_w.dumps(settings)
    path.write_text(text, encoding="utf-8")
    return path


def assignment(key: str, value: Any) -> str:
    """`KEY=VALUE` with a TOML literal. For text, numbers, booleans and lists, JSON is one."""
    return f"{key}={json.dumps(value, ensure_ascii=False)}"


def apply_assignments(settings: dict[str, Any], assignments: Sequence[str]) -> None:
    for text in assignments:
        set_dotted(settings, *parse_assignment(str(text)))
