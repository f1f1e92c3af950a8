"""Files that appear whole or not at all."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` when the block ends without an error."""
    scratch = path.with_name(f".{path.name}.tmp")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomic(path: Path, content: bytes | str) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def pack(values: Mapping[str, Any]) -> bytes:
    """Arrays and JSON values as one .npz. It holds no pickle, so a stranger's study is safe to open."""
    arrays: dict[str, Any] = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in values.items() if name not in arrays}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, _json=np.frombuffer(json.dumps(plain).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content)) as archive:
        values = dict(archive)
    return json.loads(values.pop("_json").tobytes()) | values


def read_packed(path: Path) -> dict[str, Any] | None:
    """None for a file that is missing or damaged; the zip's checksums tell."""
    try:
        return unpack(path.read_bytes())
    except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error):
        return None
