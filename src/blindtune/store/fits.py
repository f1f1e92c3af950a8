"""Results of fits, stored under a digest of what was asked."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from blindtune.store.files import pack, read_packed, replacing, unpack


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


class FitStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> dict[str, Any] | None:
        return read_packed(self.folder / f"{key}.npz")

    def put(self, key: str, result: dict[str, Any]) -> dict[str, Any]:
        """Store a result, and return it as `get` will, so that a first run sees what a resume sees."""
        content = pack(result)
        self.folder.mkdir(exist_ok=True)
        # No fsync: a file that a power cut damages is noticed, and its fit is repeated.
        with replacing(self.folder / f"{key}.npz") as scratch:
            scratch.write_bytes(content)
        return unpack(content)

    def forget(self, key: str) -> None:
        (self.folder / f"{key}.npz").unlink(missing_ok=True)
