"""The keys that tell how a table is read."""

from typing import Literal

from pydantic import Field

from blindtune.model import Json, Section


class Reading(Section):
    """How to read a table whose form cannot be told from the file."""

    header: bool | None = None
    delimiter: str | None = Field(None, pattern=r"^[\t !#-~]$")
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    obsm: str | None = None

    def form(self) -> Json:
        sheet = None if self.sheet is None else str(self.sheet)
        return self.model_dump(include=set(Reading.model_fields)) | {"sheet": sheet}
