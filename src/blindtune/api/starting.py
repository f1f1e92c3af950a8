"""Commented files to start a study from."""

from pathlib import Path

from blindtune.config.mode import mode_named
from blindtune.errors import InputError

PACKAGE = Path(__file__).parents[1]
PLACES = (PACKAGE / "configs", PACKAGE.parents[1] / "configs")
"""In an installed wheel, and in a checkout."""


def write_starter(mode: str, folder: Path) -> list[Path]:
    names, configs = mode_named(mode, "init").starter, next(filter(Path.exists, PLACES))
    sources = [configs / name for name in names]
    files = {folder / path.name: path for source in sources for path in sorted(source.glob("*.*"))}
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists already. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in files.items():
        path.write_bytes(source.read_bytes().replace(b"../pipeline/", b""))
    return list(files)
