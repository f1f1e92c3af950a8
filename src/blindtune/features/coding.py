"""What each family of inputs hands back: ordinary columns, counts and texts."""

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

import numpy as np

Kind = Literal["measures", "components", "directions"]
C = TypeVar("C", covariant=True)


@dataclass(frozen=True)
class Encoded(Generic[C]):
    coding: C
    matrix: np.ndarray
    """A row for each input row; NaN where it cannot be used."""
    kind: Kind
    names: list[str]
    n_measures: int
    roles: dict[str, list[str]]
    """The table's columns, by what they were taken as."""
    used: str
    """What the features are, in a few words."""
    notes: list[str] = field(default_factory=list)
    libraries: tuple[str, ...] = ()
