"""One study's folder."""

import itertools
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from blindtune.errors import InputError, TryAgain
from blindtune.files import write_atomic
from blindtune.store.fits import FitStore, digest
from blindtune.store.migrations import FORMAT, migrate
from blindtune.store.packing import pack, read_packed
from blindtune.store.record import Fingerprint, Record

V = TypeVar("V")
STORED = TypeAdapter(Record)
FOLD_DATASETS = "_fold_datasets"
GIVEN_TABLE = "_state/table.parquet"
FIGURE_DATA = "_state/figures.npz"
RECORDS = ("study.json", "study.copy.json")
"""The record is kept twice, so that one damaged file loses nothing."""


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.state = path / "_state"
        self.log = path / "blindtune.log"
        self.fits = FitStore(self.state / "fits")

    def check_ours(self) -> None:
        """Refuse a path that holds something other than a study, before anything is written there."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        ours = (self.state / "lock").exists() or any((self.state / name).exists() for name in RECORDS)
        if self.path.exists() and not ours and set(self.path.rglob("*")) - {self.state}:
            raise InputError(f"{self.path} holds files but no study. Give --out a new or empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Own the folder. The system frees the lock when the process ends, however it ends."""
        self.check_ours()
        self.state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise TryAgain(f"{self.path} is in use by another blindtune process. Try again later.") from None
        try:
            yield
        finally:
            lock.release()

    def publishing(self) -> FileLock:
        """The short lock on the result files, which lets `report` work beside a running study."""
        return FileLock(self.state / "publish.lock")

    def move_aside(self) -> Path | None:
        """Move the study to a numbered folder beside this one. The lock file stays, as it is being held."""
        if not any(self.state.glob("*.json")):
            return None
        names = (self.path.with_name(f"{self.path.name}.old{number}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        (aside / "_state").mkdir(parents=True)
        # The records go last, so that a kill cannot leave this study's fits to the next one.
        for entry in sorted([*self.path.iterdir(), *self.state.iterdir()], key=lambda p: p.name in RECORDS):
            if entry not in (self.state, self.state / "lock"):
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
            try:
                raw = json.loads((self.state / name).read_bytes())
            except (FileNotFoundError, NotADirectoryError, ValueError):
                continue
            if (written := raw.pop("format", None)) not in range(1, FORMAT + 1):
                raise InputError(f"{self.path} has study format {written}, not {FORMAT}. Upgrade blindtune.")
            migrate(raw, written)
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

    def is_whole(self, record: Record) -> bool:
        """Whether the study is finished, and every file that it wrote is still there and uncut."""
        paths = {self.path / name: own for name, own in record.files.items()}
        intact = all(path.is_file() and (path.stat().st_size >= own.size) for path, own in paths.items())
        return record.status == "complete" and intact
