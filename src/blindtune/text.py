"""Bytes to text, for every file that a user hands in."""

import gzip
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from blindtune.errors import InputError

# A table is mostly digits, which gives a detector too little to tell one code page from the next.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class Text:
    content: str
    encoding: str

    def encode(self, content: str) -> bytes:
        """Other text, as this file would hold it."""
        return content.encode(self.encoding)


def split_lines(content: str) -> list[str]:
    """Lines with their ends. `str.splitlines` would also break at a form feed and the like."""
    return re.findall(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+", content)


def read_text(path: Path, limit: int, encoding: str | None = None) -> Text:
    import chardet

    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        too_large = path.stat().st_size > limit
        with opener(path, "rb") as file:
            # Seeking unpacks a gzip file without holding it.
            too_large = too_large or (file.seek(limit) == limit and file.read(1) != b"")
            if too_large:
                raise InputError(f"{path}: the file is past the limit of {limit:,} bytes of text.")
            file.seek(0)
            data = file.read()
        encoding = (
            encoding
            or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
            or "utf-8"
        )
        return Text(data.decode(encoding).removeprefix("\ufeff"), encoding)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read it: {getattr(error, 'strerror', None) or error}.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path}: cannot read it as text ({error}). Save it as UTF-8.") from None
