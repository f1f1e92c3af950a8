"""What a cluster study keeps for its report."""

from typing import Literal

import numpy as np

from blindtune.features.describing import Description
from blindtune.model import Value

Verdict = Literal["groups", "unclear", "none"]


class Finalist(Value):
    trial_id: int
    fresh_score: float
    fresh_gap: float | None = None
    stability: float | None = None
    merit: float | None = None
    behind: float | None = None
    """The winner's lead over it, with the jackknife's `standard_error`."""
    standard_error: float | None = None


class Group(Value):
    parent: int | None
    size: int
    """In input rows."""
    p_value: float | None
    """For its separation from its nearest sibling, allowing for every split of the tree."""
    recurrence: float | None
    description: Description


class Level(Value):
    groups: list[Group]
    trial_id: int | None
    """The trial whose plain fit comes near this level, if one does."""
    recovery: float | None = None


class Copies(Value):
    """The table's strength against that of null tables that were searched in the same way."""

    table: float
    nulls: list[float]
    margin: float
    p_value: float | None


class Judgement(Value):
    verdict: Verdict | None = None
    p_value: float | None = None
    best_split: float | None = None
    """The p-value of the clearest split, were its level the only one that had been looked at."""
    copies: Copies | None = None
    withheld: str | None = None
    """Why there is no verdict."""
    like_shuffled: bool = False
    """Whether these are texts whose words go together no more than shuffled ones. No gap then counts."""


class Classes(Value):
    names: list[str]
    counts: list[list[int]]
    """A row for noise, then one for each group."""
    recovery: float


class Findings(Value):
    judgement: Judgement
    levels: list[Level]
    level: int
    """The one that is recommended, from 1."""
    noise_rows: int
    finalists: list[Finalist] = []
    transfer: float | None = None
    refit_counts: list[int] = []
    rare_groups: int = 0
    """How many of the groups the second look added."""
    classes: Classes | None = None
    sampled_rows: int
    distinct_rows: int
    columns: list[str] = []
    """The first of the `n_columns` features."""
    n_columns: int = 0
    script: str
    maps: dict[str, str]
    """The stored map of the winner, by its trial's number."""
    earlier_method: bool = False

    @property
    def groups(self) -> list[Group]:
        return self.levels[self.level - 1].groups


class Drawn(Value):
    map: np.ndarray
    labels: np.ndarray
