"""The values that pass between the engine, the targets and the reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]
"""Parsed TOML or JSON, whose keys are the user's or a file's. Whatever has keys of ours is a `Value`."""
Params = Json
"""Settings by name, as a TOML file would hold them."""
Metrics = dict[str, int | float]
"""A count stays whole when it is stored and read back."""


class Value(BaseModel):
    """A frozen result with a declared shape. It may hold arrays, and can be stored."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)


class Section(BaseModel):
    """One table of a config file, which is named after its class."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def key(cls) -> str:
        return cls.__name__.lower()


@dataclass(frozen=True)
class Measurement:
    """What a target found for one setting."""

    score: float
    metrics: Metrics
    fold_summaries: list[Json] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """One row of trials.csv.

    `point` is where the sampler stood and `params` what the target was given; they differ where a
    parameter is a share of another. `extra` holds whatever is not one number.
    """

    trial_id: int
    point: Params
    params: Params
    status: Literal["ok", "pruned", "failed"]
    stage: Literal["search", "sweep"] = "search"
    score: float | None = None
    preview: float | None = None
    feasible: bool = False
    error: str | None = None
    metrics: Metrics = field(default_factory=dict)
    fold_summaries: list[Json] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    @property
    def usable(self) -> bool:
        return self.status == "ok" and self.feasible
