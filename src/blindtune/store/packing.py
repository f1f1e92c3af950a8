"""Values as .npz files. They hold no pickle, so a stranger's study is safe to open."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

T = TypeVar("T")
ARRAY = "_array"


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def pack(value: object) -> bytes:
    """An array at the top keeps its field's name, for scripts; one further down is named by its place."""
    fields = _adapter(type(value)).dump_python(value)
    arrays = {name: own for name, own in fields.items() if isinstance(own, np.ndarray)}
    plain = {name: own for name, own in fields.items() if name not in arrays}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        name = f"_{len(arrays)}"
        arrays[name] = array
        return {ARRAY: name}

    text, buffer = json.dumps(plain, default=set_aside), io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, _json=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unpack(content: bytes, kind: type[T]) -> T:
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    text = arrays.pop("_json").tobytes()
    plain = json.loads(text, object_hook=lambda own: arrays.pop(own[ARRAY]) if own.keys() == {ARRAY} else own)
    return _adapter(kind).validate_python(plain | arrays)


def read_packed(path: Path, kind: type[T]) -> T | None:
    """None for a file that is missing, damaged or of another shape; the zip's checksums tell."""
    try:
        return unpack(path.read_bytes(), kind)
    except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error):
        return None
