"""Bringing the record of an earlier format up to date. It happens in memory: opening a study writes nothing."""

from collections.abc import Callable

from blindtune.config.mode import mode_named
from blindtune.model import Json


def _from_1(raw: Json) -> None:
    raw["fingerprint"]["method"] = 1
    raw["files"] = {name: {"size": size} for name, size in raw["files"].items()}
    raw["winner"] = raw["findings"].pop("winner", {})


STEPS: dict[int, Callable[[Json], None]] = {1: _from_1, 2: lambda raw: None}
"""Each takes a record from its format to the next. A mode's own steps, for its settings and findings, follow it."""
FORMAT = len(STEPS) + 1


def migrate(raw: Json, written: int) -> None:
    own = mode_named(raw["mode"]).migrations
    for number in range(written, FORMAT):
        STEPS[number](raw)
        if number in own:
            own[number](raw)
