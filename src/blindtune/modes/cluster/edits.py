"""A person's revisions of a study's answer, as edits.toml lists them."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from blindtune.config.parsing import validate
from blindtune.model import Json, Section

Number = Annotated[int, Field(ge=0)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Edit(Section):
    level: int | None = Field(None, ge=1)
    trial: Number | None = None
    merge: list[Number] | None = None
    split: Number | None = None
    name: dict[Annotated[str, StringConstraints(pattern=r"^\d{1,9}$")], Name] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _one_change(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("an edit has exactly one of level, trial, merge, split and name")
        if self.merge is not None and len({*self.merge}) < 2:
            raise ValueError("a merge needs two groups or more, such as 2,5")
        return self

    @property
    def groups(self) -> list[int]:
        """Those that it refers to."""
        return self.merge or [int(key) for key in self.name or ()] or ([] if self.split is None else [self.split])

    def __str__(self) -> str:
        if self.name:
            return "named " + " and ".join(f"group {group} “{name}”" for group, name in self.name.items())
        if self.merge:
            return f"merged groups {' and '.join(map(str, self.merge))}"
        if self.split is not None:
            return f"split group {self.split} by a new search within it"
        return f"took level {self.level}" if self.level else f"took trial {self.trial}"


def parse_edits(edits: list[Json]) -> list[Edit]:
    return [validate(Edit, edit, f"edit {number}") for number, edit in enumerate(edits, 1)]
