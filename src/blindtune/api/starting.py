"""Commented files to start a study from."""

from pathlib import Path
from typing import get_args

from blindtune.config.schema import Mode
from blindtune.errors import InputError, suggest

PACKAGE = Path(__file__).parents[1]
PLACES = (PACKAGE / "configs", PACKAGE.parents[1] / "configs")
"""In an installed wheel, and in a checkout."""


def write_starter(mode: str, folder: Path) -> list[Path]:
    if mode not in get_args(Mode):
        raise InputError(f"init: there is no mode {mode!r}. {suggest(mode, get_args(Mode))}")
    configs = next(filter(Path.exists, PLACES))
    # The workflow example is the pipeline example with a run file of its own.
    sources = [configs / name for name in (["pipeline", mode] if mode == "workflow" else [mode])]
    files = {folder / path.name: path for source in sources for path in sorted(source.glob("*.*"))}
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists already. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in files.items():
        path.write_bytes(source.read_bytes().replace(b"../pipeline/", b""))
    return list(files)
