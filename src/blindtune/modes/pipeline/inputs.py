"""What a study reads, so that a resume can tell when it has changed."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from blindtune.model import Json
from blindtune.modes.pipeline.datasets import files_under

SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
SCRIPTS = (".py", ".r", ".jl", ".pl", ".rb", ".js", ".m", ".awk", ".csh", *(f".{shell}" for shell in SHELLS))
SHELL_WORD = re.compile(r"""(?<!\S)#.*|(>\|?\s*|\btee\s+(?:-\S+\s+)*)?(?:"([^"]*)"|'([^']*)'|([^\s;&|<>()`"']+))""")


@dataclass(frozen=True)
class File:
    path: Path
    digest: str
    in_folder: bool
    """A file that is merely named may be one that the program writes, so only these count when they appear."""


class Inputs:
    """Files go by names that survive a move: from the base folder, or else from the file or folder that was named."""

    def __init__(self, base: Path) -> None:
        self._base = base
        self._files: dict[str, File] = {}
        self.other_digests: dict[str, str | None] = {}
        """Of what is no file, such as a commit or a function."""

    def track(self, named: Path) -> None:
        """A file, or all that a folder holds."""
        root, known = self._root(named), {file.path for file in self._files.values()}
        for path in files_under(named) if named.is_dir() else [named]:
            if path not in known:
                name = f"input {path.relative_to(root)}"
                while name in self._files:
                    name += "'"
                with path.open("rb") as file:
                    self._files[name] = File(path, hashlib.file_digest(file, "sha256").hexdigest(), path != named)

    def track_command(self, arguments: Sequence[str]) -> None:
        """The files that a command names, also in the script of `sh -c`, and the scripts that shell scripts call."""
        words = [
            word
            for index, argument in enumerate(arguments)
            for word in (_words(argument) if takes_a_script(arguments[:index]) else [argument])
        ]
        found = _files_named(words, [self._base])
        for path in found:  # which grows meanwhile
            self.track(path)
            if _is_shell_script(path):
                called = _files_named(list(_words(path.read_text(errors="replace"))), [self._base, path.parent])
                found += [script for script in called if _is_script(script) and not any(map(script.samefile, found))]

    def digests(self) -> Json:
        return {name: file.digest for name, file in self._files.items()} | self.other_digests

    def changes(self, stored: Json) -> list[str]:
        files = self._as_in_format_1(stored) if any(name.startswith("file ") for name in stored) else self._files
        changes = [
            f"{file.path} {'changed' if name in stored else 'was added'}"
            for name, file in files.items()
            if file.digest != stored.get(name, None if file.in_folder else file.digest)
        ]
        changes += [f"{name} changed" for name, digest in self.other_digests.items() if stored.get(name) != digest]
        return changes + [f"{name} was removed" for name in stored if name not in files | self.other_digests]

    def _as_in_format_1(self, stored: Json) -> dict[str, File]:
        """It knew a file outside the base folder by its last name alone, and kept one digest for all of that name."""
        files: dict[str, File] = {}
        for file in self._files.values():
            name = f"file {file.path.relative_to(self._root(file.path))}"
            if name not in files or files[name].digest != stored.get(name):
                files[name] = file
        return files

    def _root(self, path: Path) -> Path:
        return self._base if path.is_relative_to(self._base) else path.parent


def takes_a_script(arguments: Sequence[str]) -> bool:
    """Whether the next argument is a shell's script."""
    is_shell = any(Path(argument).name in SHELLS for argument in arguments)
    return is_shell and re.fullmatch(r"-[a-z]*c", arguments[-1]) is not None


def _words(script: str) -> Iterator[str]:
    """Comments and the files that output goes to are left out. `$HERE/run.py` gives `run.py`."""
    for redirect, *forms in SHELL_WORD.findall(script):
        if (word := "".join(forms)) and not redirect:
            yield re.sub(r".*\$(\w+|\{.*\}|\(.*\))/", "", word)


def _files_named(words: Sequence[str], folders: list[Path]) -> list[Path]:
    found: list[Path] = []
    for before, word in zip(["", *words], words, strict=False):
        name = word.rpartition("=")[2]
        names = [name, name.replace(".", "/") + ".py"] if before == "-m" else [name]
        if before == "cd":
            folders = [*folders, folders[-1] / name]
        # Path.is_file raises on a name that is too long.
        found += filter(os.path.isfile, (folder / spelling for folder in folders for spelling in names))
    return list(dict.fromkeys(found))


def _interpreter(path: Path) -> list[str]:
    """The words of the #! line."""
    with path.open("rb") as file:
        line = file.readline(200).decode(errors="replace")
    return re.findall(r"\w+", line) if line.startswith("#!") else []


def _is_script(path: Path) -> bool:
    return os.access(path, os.R_OK) and (path.suffix.lower() in SCRIPTS or bool(_interpreter(path)))


def _is_shell_script(path: Path) -> bool:
    return any(word in SHELLS for word in (path.suffix[1:], *_interpreter(path)))
