"""Long lists as compressed text, which `unpacked` in scripts/data.js reads."""

import base64
import json
import zlib
from typing import Literal

import numpy as np
import pyarrow as pa

from blindtune.model import Value


class Packed(Value):
    type: Literal["Int8", "Int32", "Float32", "texts"]
    data: str


def pack_numbers(values: np.ndarray) -> Packed:
    if values.dtype.kind == "f":
        return Packed(type="Float32", data=_compressed(values.astype("<f4").tobytes()))
    if np.abs(values).max() < 128:
        return Packed(type="Int8", data=_compressed(values.astype("i1").tobytes()))
    return Packed(type="Int32", data=_compressed(values.astype("<i4").tobytes()))


def pack_cells(cells: pa.ChunkedArray) -> Packed:
    return Packed(type="texts", data=_compressed(json.dumps(cell_texts(cells), separators=(",", ":")).encode()))


def cell_texts(cells: pa.ChunkedArray) -> list[str]:
    """Text as it was written, and a number in the fewest digits that read back the same. "" for an empty cell."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.string())
    return ["" if cell is None else str(cell) for cell in cells.to_pylist()]


def _compressed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 3)).decode()
