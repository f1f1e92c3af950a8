"""Where a study came from, so that `resume` can ask for it again."""

import os
from pathlib import Path

from blindtune.config.loader import PARTS, Config, Request, input_paths
from blindtune.store.record import BothWays, Origin


def describe_origin(request: Request, config: Config, folder: Path, given: bool) -> Origin:
    def both_ways(path: Path) -> BothWays:
        return os.path.relpath(path, folder), str(path)

    paths = {key: str(value) for key, value in request.settings.items() if key in input_paths() and value}
    return Origin(
        run_file=both_ways(request.run_file.resolve()) if request.run_file else None,
        base=both_ways(config.base),
        paths={key: both_ways(config.path(path)) for key, path in paths.items()},
        settings=request.settings,
        parts=request.parts,
        as_read=config.as_read,
        given=given,
    )


def restore_request(origin: Origin, folder: Path) -> Request:
    """Paths are tried from the study folder first, so that a study can move together with its data."""

    def found(ways: BothWays) -> Path:
        moved = Path(os.path.normpath(folder / ways[0]))
        return moved if moved.exists() else Path(ways[1])

    paths = {key: str(found(ways)) for key, ways in origin.paths.items()}
    if origin.run_file and found(origin.run_file).exists():
        return Request(found(origin.run_file), origin.settings | paths, origin.parts)
    parts = dict(origin.as_read)
    settings = parts.pop("run") | paths | {f"optimize.{part}_path": None for part in PARTS}
    return Request(None, settings, parts, found(origin.base))
