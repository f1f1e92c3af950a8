"""What the pipeline target needs to know of a program."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from blindtune.config.loader import Config
from blindtune.config.parsing import parse_assignment, read_toml_or_json, set_dotted
from blindtune.model import Json, Params
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.inputs import Inputs
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.store.folder import StudyFolder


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
    def stdout(self) -> Path:
        return self.folder / "stdout.log"

    @property
    def scratch(self) -> Path:
        """Removed when the run ends."""
        return self.folder / "scratch"


Writer = Callable[[Path], None]


@dataclass(frozen=True)
class Copies:
    """The datasets of a study, each built when a run first needs it. Each writer is given the folder to fill."""

    labels: list[str]
    """Of the search's folds."""
    writers: dict[str, Writer]
    """By the name of the folder."""

    def build(self, folder: Path) -> None:
        if not folder.exists():
            scratch = folder.with_suffix(".tmp")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            self.writers[folder.name](scratch)
            scratch.rename(folder)


class Program(ABC):
    """Goes to the workers, so it holds paths and settings but no data."""

    base_settings: Json
    """The base config, as the program would see it without us."""
    pulsars: Sequence[str] = ()
    """Those that must each get a QC table."""
    reports_own_metrics = True

    def __init__(self, config: Config) -> None:
        self.config = config
        self.notes: list[str] = []
        self.inputs = Inputs(config.base)
        for name in config.section(Pipeline).inputs:
            if not config.path(name).exists():
                raise config.error("pipeline.inputs", f"{config.path(name)} does not exist. Correct the path.")
            self.inputs.track(config.path(name))

    @abstractmethod
    def plan_copies(self) -> Copies:
        """Read the data and check the folds, writing nothing."""

    @abstractmethod
    def run(self, study: Path, run_dir: str, settings: Params, data: str | None, seed: int) -> Run:
        """In a worker. `run_dir` and `data` start from the study folder. Raises FitFailed."""

    def keep(self, folder: StudyFolder) -> None:
        """Write what `resume` could not get again."""
        return

    def read_settings(self, path: Path) -> Json:
        settings = read_toml_or_json(path)
        self.inputs.track(path)
        return settings


def write_settings(path: Path, settings: Json) -> Path:
    text = json.dumps(settings, indent=2) if path.suffix.lower() == ".json" else tomli_w.dumps(settings)
    path.write_text(text, encoding="utf-8")
    return path


def assignment(key: str, value: Any) -> str:
    """`KEY=VALUE` with a TOML literal. For text, numbers, booleans and lists, JSON is one."""
    return f"{key}={json.dumps(value, ensure_ascii=False)}"


def apply_assignments(settings: Json, assignments: Sequence[str]) -> None:
    for text in assignments:
        set_dotted(settings, *parse_assignment(str(text)))
