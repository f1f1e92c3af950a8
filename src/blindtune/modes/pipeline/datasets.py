"""The two kinds of data that can be reduced: a table, and a folder of par and tim files."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from blindtune.errors import InputError, listing, suggest
from blindtune.modes.pipeline.pulsar.tim import TimTree
from blindtune.store.folder import RECORDS
from blindtune.tables.copying import copy_without
from blindtune.tables.numbers import Numbers
from blindtune.tables.reader import read_table
from blindtune.tables.table import Form


class Dataset(Protocol):
    notes: list[str]

    def __len__(self) -> int: ...
    def times(self, column: str) -> np.ndarray: ...
    def backends(self, column: str) -> list[str]: ...
    def write_without(self, removed: np.ndarray, destination: Path) -> None: ...


class TableData:
    def __init__(self, path: Path, form: Form) -> None:
        self._path, self._table = path, read_table(path, form)
        self.notes = [*self._table.remarks, f"{path.name} has {len(self):,} rows."]

    def __len__(self) -> int:
        return len(self._table)

    def times(self, column: str) -> np.ndarray:
        return Numbers(self._table).times(self._table.require(column, "folds.time_col"))

    def backends(self, column: str) -> list[str]:
        return self._table.texts(self._table.require(column, "folds.backend_col"))

    def write_without(self, removed: np.ndarray, destination: Path) -> None:
        copy_without(self._table, self._path, removed, destination)


class TimData:
    """The `*_all.tim` trees under a folder, or those of the chosen pulsars."""

    def __init__(self, folder: Path, pulsars: Sequence[str] | None = None) -> None:
        self._folder = Path(os.path.normpath(folder))
        roots = _roots(self._folder)
        self.pulsars = pulsars_under(self._folder)
        if not roots:
            raise InputError(f"{folder} holds no *_all.tim file for {listing(pulsars or ['any pulsar'])}.")
        for name in pulsars or ():
            if name not in self.pulsars:
                raise InputError(f"{folder} has no pulsar {name!r}. {suggest(name, self.pulsars)}")
        self.pulsars = list(pulsars or self.pulsars)
        self._tree = TimTree([root for root in roots if root.name.removesuffix("_all.tim") in self.pulsars])
        for path in self._tree.files:
            if not path.is_relative_to(self._folder):
                raise InputError(f"{path} is included from outside {folder}. Name a folder that holds both.")
        self.notes = [f"The data holds {len(self):,} TOAs of {listing(self.pulsars)}."]

    def __len__(self) -> int:
        return len(self._tree.toas)

    def times(self, column: str) -> np.ndarray:
        return np.array([toa.mjd for toa in self._tree.toas])

    def backends(self, column: str) -> list[str]:
        """A flag's value; a TOA without that flag goes by its file's name."""
        flag, toas = column.lstrip("-").lower(), self._tree.toas
        known = {name for toa in toas for name in toa.flags}
        if flag not in known and flag != "sys":
            raise InputError(f"folds.backend_col: no TOA has the flag -{flag}. {suggest(flag, {'sys', *known})}")
        return [toa.flags.get(flag, toa.file.stem) for toa in toas]

    def _contents_without(self, removed: np.ndarray) -> dict[Path, bytes]:
        return self._tree.without([self._tree.toas[index] for index in np.flatnonzero(removed)])

    def remove_in_place(self, removed: np.ndarray) -> None:
        """For a folder that is already a private copy."""
        for path, content in self._contents_without(removed).items() if removed.any() else ():
            path.unlink()  # it may be a link to the user's file
            path.write_bytes(content)

    def write_without(self, removed: np.ndarray, destination: Path) -> None:
        contents = self._contents_without(removed)
        for path in {*files_under(self._folder), *contents}:
            copy = destination / path.relative_to(self._folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path in contents:
                copy.write_bytes(contents[path])
            else:
                shutil.copyfile(path, copy)


def _roots(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.name.endswith("_all.tim")]


def pulsars_under(folder: Path) -> list[str]:
    return sorted({root.name.removesuffix("_all.tim") for root in _roots(folder)})


def files_under(folder: Path) -> list[Path]:
    """In order, through links, and without hidden folders, caches or studies."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited or any((here / "_state" / name).exists() for name in ("lock", *RECORDS)):
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        found += [here / name for name in sorted(names) if (here / name).is_file()]
    return found
