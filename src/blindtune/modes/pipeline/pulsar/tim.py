"""Tempo2 .tim files: which lines are TOAs, and a tree of them with some removed."""

import math
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from blindtune.errors import InputError
from blindtune.limits import MAX_INCLUDE_DEPTH, MAX_TEXT_BYTES
from blindtune.text import Text, read_text, split_lines

DIRECTIVES = frozenset(
    [
        "FORMAT",
        "MODE",
        "TIME",
        "JUMP",
        "EFAC",
        "EQUAD",
        "EMAX",
        "EMIN",
        "EFLOOR",
        "ESET",
        "FMAX",
        "FMIN",
        "GLOBAL_EFAC",
        "INFO",
        "PHASE",
        "PHA1",
        "PHA2",
        "SIGMA",
        "T2EFAC",
        "T2EQUAD",
        "TRACK",
        "PROFILE_DIR",
    ]
)
FLAG = re.compile(r"-[^\d.]\S*")


@dataclass(frozen=True)
class Toa:
    file: Path
    line: int
    """From 0."""
    mjd: float
    flags: dict[str, str]


@dataclass
class TimFile:
    text: Text
    lines: list[str]
    includes: dict[int, Path] = field(default_factory=dict)


class TimTree:
    """The TOAs that tempo2 reads from the given files and all that they include."""

    def __init__(self, roots: Collection[Path]) -> None:
        self.files: dict[Path, TimFile] = {}
        self.toas: list[Toa] = []
        for root in roots:
            self._read(Path(os.path.normpath(root)), ())

    def _read(self, path: Path, callers: tuple[Path, ...]) -> None:
        if path.resolve() in [caller.resolve() for caller in callers]:
            cycle = " -> ".join(step.name for step in (*callers, path))
            raise InputError(f"{path}: the INCLUDE lines form a cycle: {cycle}. Remove one.")
        if len(callers) > MAX_INCLUDE_DEPTH:
            raise InputError(f"{path}: INCLUDE lines nest deeper than the limit of {MAX_INCLUDE_DEPTH}.")
        if path in self.files:
            return
        text = read_text(path, MAX_TEXT_BYTES)
        file = self.files[path] = TimFile(text, split_lines(text.content))
        skipping = False
        for number, line in enumerate(file.lines):
            words = line.split()
            if not words or line.startswith("C") or words[0] == "C" or words[0].startswith("#"):
                continue
            keyword = words[0].upper()
            if keyword in ("SKIP", "NOSKIP"):
                skipping = keyword == "SKIP"
            elif skipping or keyword in DIRECTIVES:
                continue
            elif keyword == "END":
                break
            elif keyword == "INCLUDE" and len(words) > 1:
                file.includes[number] = _included(path, number, words[1])
                self._read(file.includes[number], (*callers, path))
            elif toa := _parse_toa(path, number, words):
                self.toas.append(toa)

    def without(self, removed: Collection[Toa]) -> dict[Path, bytes]:
        """Each file, less the removed TOAs and any INCLUDE of a file that has no TOA left."""
        gone = {(toa.file, toa.line) for toa in removed}
        has_toas = {toa.file: True for toa in self.toas if (toa.file, toa.line) not in gone}

        def leads_to_toas(path: Path) -> bool:
            if path not in has_toas:
                has_toas[path] = any(map(leads_to_toas, self.files[path].includes.values()))
            return has_toas[path]

        contents = {}
        for path, file in self.files.items():
            gone |= {(path, number) for number, target in file.includes.items() if not leads_to_toas(target)}
            kept = (line for number, line in enumerate(file.lines) if (path, number) not in gone)
            contents[path] = file.text.encode("".join(kept))
        return contents


def _included(path: Path, number: int, name: str) -> Path:
    target = Path(os.path.normpath(path.parent / name))
    if name.startswith("/"):  # a fold's copy would go on reading the full file
        raise InputError(f"{path}: line {number + 1}: INCLUDE {name} is an absolute path. Make it relative.")
    if not os.path.isfile(target):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
        raise InputError(f"{path}: line {number + 1}: the included file {name} does not exist.")
    return target


def _parse_toa(path: Path, number: int, words: list[str]) -> Toa | None:
    """A TOA is: name, frequency, MJD, uncertainty, site, then flags with their values."""
    try:
        _, mjd, _ = map(float, words[1:4])
    except ValueError:
        return None
    if len(words) < 5 or not math.isfinite(mjd):
        return None
    pairs = list(pairwise(words[5:]))
    flags = {name[1:].lower(): value for name, value in reversed(pairs) if FLAG.fullmatch(name)}
    return Toa(path, number, mjd, flags)
