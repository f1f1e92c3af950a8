"""Results of tasks, stored under a digest of what was asked."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from blindtune.files import replacing
from blindtune.store.packing import pack, read_packed, unpack

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])


def version(number: int) -> Callable[[F], F]:
    """Raise a task's version when it gives something else for the same arguments. Older results are then not found."""

    def mark(task: F) -> F:
        task.__dict__["version"] = number
        return task

    return mark


def task_key(task: Callable[..., object], arguments: Sequence[object]) -> str:
    number = task.__dict__.get("version", 1)
    return digest(task.__name__ + f"@{number}" * (number > 1), arguments)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, BaseModel):
        return dict(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


class FitStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str, *kinds: type[T]) -> T | None:
        return read_packed(self.folder / f"{key}.npz", *kinds)

    def put(self, key: str, result: T) -> T:
        """Store a result, and return it as `get` will, so that a first run sees what a resume sees."""
        content = pack(result)
        self.folder.mkdir(exist_ok=True)
        # No fsync: a file that a power cut damages is noticed, and its fit is repeated.
        with replacing(self.folder / f"{key}.npz") as scratch:
            scratch.write_bytes(content)
        return unpack(content, type(result))

    def forget(self, key: str) -> None:
        (self.folder / f"{key}.npz").unlink(missing_ok=True)
