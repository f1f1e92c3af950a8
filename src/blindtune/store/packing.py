"""Values as .npz files. They hold no pickle, so a stranger's study is safe to open."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from pydantic import TypeAdapter, ValidationError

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
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:  # np.savez_compressed takes thrice as long
        for name, array in {"_json": np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def _fields(content: bytes) -> object:
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    text = arrays.pop("_json").tobytes()
    plain = json.loads(text, object_hook=lambda own: arrays.pop(own[ARRAY]) if own.keys() == {ARRAY} else own)
    return plain | arrays


def unpack(content: bytes, kind: type[T]) -> T:
    return _adapter(kind).validate_python(_fields(content))


def read_packed(path: Path, *kinds: type[T]) -> T | None:
    """The first of the kinds that fits. None for a file that is missing or damaged; the zip's checksums tell."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        fields = _fields(content)
    except MemoryError:
        raise
    except Exception:  # noqa: BLE001  (zipfile, zlib and NumPy each meet damage with errors of their own)
        return None
    for kind in kinds:
        with suppress(ValidationError):
            return _adapter(kind).validate_python(fields)
    return None
