"""Telling whether a file is still as the study wrote it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

TEXTS = (".csv", ".json", ".toml", ".md", ".html")
TRAILER_BYTES = 22
"""PNG, Parquet and zip files all have a signature this near their end."""


@dataclass(frozen=True)
class Written:
    size: int
    sha256: str | None = None
    """Format 1 kept none."""

    @classmethod
    def of(cls, path: Path) -> "Written":
        with path.open("rb") as file:
            return cls(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())

    def is_damaged(self, path: Path) -> bool:
        """Missing, cut or zeroed, as by a power cut or a broken copy. An edit that shortens a file looks the same."""
        if not path.is_file() or path.stat().st_size < self.size:
            return True
        content = path.read_bytes()
        zeroed = b"\0" in content if path.suffix in TEXTS else not any(content[-TRAILER_BYTES:])
        return zeroed and hashlib.sha256(content).hexdigest() != self.sha256

    def is_intact(self, path: Path) -> bool:
        if self.sha256 is None:
            return not self.is_damaged(path)
        return path.is_file() and self == Written.of(path)
