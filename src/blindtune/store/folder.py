"""One study's folder."""

import itertools
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from filelock import Timeout
from pydantic import TypeAdapter

from blindtune.errors import InputError, TryAgain, listing
from blindtune.files import write_atomic
from blindtune.store.fits import FitStore, digest
from blindtune.store.locks import Lock
from blindtune.store.migrations import FORMAT, migrate
from blindtune.store.packing import pack, read_packed
from blindtune.store.record import Fingerprint, Record
from blindtune.store.written import Written

V = TypeVar("V")
STORED = TypeAdapter(Record)
FOLD_DATASETS = "_fold_datasets"
GIVEN_TABLE = "_state/table.parquet"
GIVEN_INDEX = "_state/index.parquet"
ENCODER = "_state/encoder.npz"
FIGURE_DATA = "_state/figures.npz"
RECORDS = ("study.json", "study.copy.json")
"""The record is kept twice, so that one damaged file loses nothing."""


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.state = path / "_state"
        self.log = path / "blindtune.log"
        self.fits = FitStore(self.state / "fits")
        self._lock: Lock | None = None

    def check_ours(self) -> None:
        """Refuse a path that holds something other than a study, before anything is written there."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        ours = (self.state / "lock").exists() or any((self.state / name).exists() for name in RECORDS)
        if self.path.exists() and not ours and set(self.path.rglob("*")) - {self.state}:
            raise InputError(f"{self.path} holds files but no study. Give --out a new or empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Own the folder. The lock is free when the process ends, however it ends."""
        self.check_ours()
        self.state.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            try:
                self._lock = held.enter_context(Lock(self.state / "lock", wait=False))
            except Timeout:
                raise TryAgain(f"{self.path} is in use by another blindtune process. Try again later.") from None
            yield

    def publishing(self, *, wait: bool = True) -> Lock:
        """The short lock on the result files, which lets `report` work beside a running study."""
        if self._lock and self._lock.is_lost:
            raise TryAgain(f"{self.path} was taken by another blindtune process while this one stood still.")
        return Lock(self.state / "publish.lock", wait=wait)

    def move_aside(self) -> Path | None:
        """Move the study to a numbered folder beside this one. The lock stays, as it is being held."""
        if not any(self.state.glob("*.json")):
            return None
        names = (self.path.with_name(f"{self.path.name}.old{number}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        (aside / "_state").mkdir(parents=True)
        # The records go last, so that a kill cannot leave this study's fits to the next one.
        for entry in sorted([*self.path.iterdir(), *self.state.iterdir()], key=lambda p: p.name in RECORDS):
            if entry not in (self.state, self.state / "lock", self.state / "lock.lease"):
                entry.rename(aside / entry.relative_to(self.path))
        return aside

    def discard(self) -> None:
        """Remove what a study writes before it has a result, and nothing else."""
        for name in ("trials.csv", "summary.json", "report.md", self.log.name):
            (self.path / name).unlink(missing_ok=True)
        for name in ("runs", FOLD_DATASETS, self.state.name):
            shutil.rmtree(self.path / name, ignore_errors=True)

    def claim_fits(self, fingerprint: Fingerprint) -> None:
        """Stored fits are named without the study's data, so they must not outlast their records unchecked."""
        owner = self.state / f"owner-{digest(fingerprint)}"
        if not owner.exists() and not self.load():
            shutil.rmtree(self.fits.folder, ignore_errors=True)
            shutil.rmtree(self.path / FOLD_DATASETS, ignore_errors=True)
            for other in self.state.glob("owner-*"):
                other.unlink()
            owner.touch()

    def save(self, record: Record) -> None:
        content = json.dumps({"format": FORMAT, **STORED.dump_python(record)})
        for name in RECORDS:
            write_atomic(self.state / name, content)

    def load(self) -> Record | None:
        for name in RECORDS:
            with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
                raw = json.loads((self.state / name).read_bytes())
                if raw["format"] not in range(1, FORMAT + 1):
                    raise InputError(f"{self.path} has study format {raw['format']}, not {FORMAT}. Upgrade blindtune.")
                migrate(raw, raw.pop("format"))
                return STORED.validate_python(raw)
        return None

    def require(self) -> Record:
        if record := self.load():
            return record
        raise InputError(f"{self.path} holds no readable study. Start or continue it with `blindtune run`.")

    def save_value(self, name: str, value: object) -> None:
        write_atomic(self.path / name, pack(value))

    def load_value(self, name: str, kind: type[V]) -> V | None:
        return read_packed(self.path / name, kind)

    def written(self, record: Record) -> dict[str, Written]:
        """A finished study's files. A stranger's record might name some outside its folder."""
        inside = self.path.resolve()
        return {
            name: own for name, own in record.files.items() if (inside / name).parent.resolve().is_relative_to(inside)
        }

    def flawed(self, record: Record) -> list[str]:
        """Those that are no longer as they were written."""
        return [name for name, own in self.written(record).items() if not own.is_intact(self.path / name)]

    def require_intact(self, record: Record, *names: str) -> None:
        files = {name: own for name, own in record.files.items() if name in names}
        if flawed := self.flawed(replace(record, files=files)):
            raise InputError(
                f"{self.path} has missing, damaged or changed files: {listing(flawed)}. "
                "`blindtune resume` writes them again."
            )

    def withdraw(self, name: str, written: Written, say: Callable[[str], None]) -> None:
        """Remove a file that is to be written anew. One that may hold a user's edit is kept."""
        path = self.path / name
        unchanged = written.is_intact(path) and path.stat().st_size == written.size
        if not unchanged and path.is_file() and path.parent != self.state and path.read_bytes().strip(b"\0"):
            say(f"{name} is not as the study wrote it. It is kept as {path.rename(self.place_for_changed(name))}.")
        path.unlink(missing_ok=True)

    def place_for_changed(self, name: str) -> Path:
        (folder := self.state / "changed").mkdir(exist_ok=True)
        places = (folder / f"{Path(name).stem}.{number}{Path(name).suffix}" for number in itertools.count(1))
        return next(place for place in places if not place.exists())
