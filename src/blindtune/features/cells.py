"""From one column's cells to numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.tables.numbers import is_text

NO_CATEGORY = ("", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "?", "#n/a")
"""Fewer than among numbers: "none" and "-" are often answers."""
_NUMBERS = r"\s*[-+]?\.?\d[-+\d.e]*(?:[,;\s]+(?:[-+\d.e]+|nan))+[,\s]*"
LIST_TEXT = rf"(?i)^(?:\[+{_NUMBERS}\]+|\({_NUMBERS}\)|\{{{_NUMBERS}\}})$"


def as_words(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that is the same whether a file held 7, 7.0 or "7". Null where there is no value."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    text = pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(NO_CATEGORY, text.type)), None, text)


def folded(words: Any) -> Any:
    """The same for "Gold", "gold" and "gold.". In short codes, such as Aa and AA, the case counts."""
    words = pc.utf8_normalize(words, "NFKC")
    return pc.if_else(pc.greater(pc.utf8_length(words), 2), pc.utf8_rtrim(pc.utf8_lower(words), "."), words)


def as_lists(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """A column of lists of numbers, also where a file holds them as text; None for any other column."""
    kind = cells.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return cells if pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type) else None
    if not is_text(cells) or not is_list_text(cells):
        return None
    inner = pc.utf8_trim(as_words(cells), "[](){}, \t\n")
    parts = pc.split_pattern_regex(pc.if_else(pc.equal(inner, ""), None, inner), r"[,;\s]+")
    return parts.cast(pa.large_list(pa.float32()))


def is_list_text(cells: pa.ChunkedArray) -> bool:
    """Whether most of the first cells are like [0.1, 0.2], as JSON, NumPy and databases write a vector."""
    first = as_words(cells[:1_000]).drop_null()
    return len(first) > 0 and bool(pc.match_substring_regex(first, LIST_TEXT).to_numpy().mean() > 0.5)


def as_vectors(cells: pa.ChunkedArray, width: int) -> np.ndarray:
    whole = pc.equal(pc.list_value_length(cells), width).fill_null(False)
    vectors = np.full((len(cells), width), np.nan, np.float32)
    for rows in np.array_split(np.flatnonzero(whole), 1 + vectors.size // 2_000_000):
        if len(rows):
            part = cells[rows[0] : rows[-1] + 1].take(rows - rows[0])
            vectors[rows] = pc.list_flatten(part).cast(pa.float32(), safe=False).to_numpy().reshape(-1, width)
    vectors[~np.isfinite(vectors).all(axis=1)] = np.nan
    return vectors


def level_codes(words: pa.ChunkedArray, levels: list[str]) -> np.ndarray:
    return pc.index_in(folded(words), folded(pa.array(levels, words.type))).fill_null(-1).to_numpy()


def as_indicators(cells: pa.ChunkedArray, levels: list[str]) -> np.ndarray:
    """A column for each level, or for the second of two, beside which any third value is as good as empty."""
    words = as_words(cells)
    codes = level_codes(words, levels)
    indicators = (codes[:, None] == np.arange(len(levels) == 2, len(levels))).astype(np.float32)
    indicators[codes < 0 if len(levels) == 2 else words.is_null().to_numpy()] = np.nan
    return indicators


def unlisted(cells: pa.ChunkedArray, levels: list[str]) -> list[str]:
    words = as_words(cells).drop_null()
    return words.filter(level_codes(words, levels) < 0).to_pylist()


def without(values: np.ndarray, markers: list[float]) -> np.ndarray:
    """The tolerance lets a marker match in a file of float32 too."""
    for marker in markers:
        values = np.where(np.isclose(values, marker, 1e-7, 0), np.nan, values)
    return values
