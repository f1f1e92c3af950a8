"""What a cluster study keeps for its report."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from blindtune.features.describing import Description
from blindtune.features.followed import Followed
from blindtune.features.influence import Influence
from blindtune.maps.corrections import Comparison
from blindtune.model import Value
from blindtune.new_rows.rules import Rule
from blindtune.reporting.group_summary import GroupSummary

Verdict = Literal["groups", "unclear", "none"]
Doubt = Literal[
    "weak_valley",
    "no_valley",
    "background",
    "blending_topics",
    "shuffled_words",
    "batch",
    "null_tables",
    "above_null_tables",
]
"""Why a verdict is unclear."""


class Finalist(Value):
    trial_id: int
    fresh_score: float
    fresh_gap: float | None = None
    behind: float | None = None
    """The winner's lead over it, with the jackknife's `standard_error`."""
    standard_error: float | None = None


class Split(Value):
    """The test of one pair of groups. All but the last two fields are the columns of splits.csv."""

    level: int
    group: int
    other: int
    rows: int
    statistic: float
    p_raw: float
    p_value: float = 1.0
    preparation: str = ""
    closeness: float
    histograms: list[list[int]]
    """Of each group's held-out rows along the line, in the same bins."""

    @property
    def pair(self) -> tuple[int, int, int]:
        return self.level, self.group, self.other

    def opposite(self, level: int, group: int) -> int | None:
        """The other group of the pair; None if this is a test of another level, whose groups have other numbers."""
        return None if level != self.level else self.other if group == self.group else self.group


def best_of_each_pair(splits: Sequence[Split]) -> list[Split]:
    """A pair may have been tested in two preparations. Both tests count in the correction, so either may be cited."""
    best = {split.pair: split for split in sorted(splits, key=lambda split: (-split.p_raw, split.rows))}
    return [best[pair] for pair in sorted(best)]


class Group(Value):
    parent: int | None
    size: int
    """In input rows. After a merge, a number has none."""
    p_value: float | None
    """For its separation from its nearest neighbour, allowing for every test."""
    tested_against: int | None = None
    """That neighbour. None where the p-value is the parent's."""
    recurrence: float | None
    description: Description
    batch_mixing: float | None = None
    """From 0, where it lies in one batch, to 1, where it holds the batches in the table's proportions."""
    rule: Rule | None = None
    """Only the groups of `cluster` have one, and only where a short one is faithful."""


class Level(Value):
    groups: list[Group]
    """By number."""
    trial_id: int | None
    recovery: float | None = None

    @property
    def numbered(self) -> dict[int, Group]:
        return {number: group for number, group in enumerate(self.groups) if group.size}


class Copies(Value):
    """The table's strength against that of null tables that were searched in the same way."""

    table: float
    nulls: list[float]
    margin: float
    p_value: float | None


class Judgement(Value):
    verdict: Verdict | None = None
    p_value: float | None = None
    doubt: Doubt | None = None
    copies: Copies | None = None
    withheld: str | None = None
    """Why there is no verdict."""


class Classes(Value):
    names: list[str]
    counts: list[list[int]]
    """A row for noise, then one for each group."""
    recovery: float


class HintReview(Value):
    n_hints: int
    n_classes: int
    agreement: float
    """By cross-validation."""
    doubtful: list[int]
    """The input rows whose hints look wrong."""
    to_ask: list[int]
    """The input rows whose class would help most."""


class Findings(Value):
    judgement: Judgement
    levels: list[Level]
    level: int
    """The one that is `cluster`, from 1."""
    noise_rows: int
    splits: list[Split] = []
    finalists: list[Finalist] = []
    transfer: float | None = None
    refit_counts: list[int] = []
    isolated_groups: int = 0
    classes: Classes | None = None
    hints: HintReview | None = None
    corrections: Comparison | None = None
    batch_mixing: float | None = None
    """Within the groups of `cluster`, over all of them."""
    followed: list[Followed] = []
    """The unused columns that the groups follow."""
    influences: list[Influence] = []
    edits: list[str] = []
    rules_agreement: float | None = None
    """Of rules.sql with `cluster`, on held-out rows. None where no rules were sought."""
    sampled_rows: int
    distinct_rows: int
    unsearched_rows: int = 0
    """Those that the test had at hand and no fit had seen."""
    input_rows: int = 0
    features: str = ""
    """What the features are, in a few words."""
    preparations: list[str] = []
    script: str
    maps: dict[str, str]
    """The stored map of the winner, by its trial's number."""
    earlier_method: bool = False

    @property
    def groups(self) -> dict[int, Group]:
        return self.levels[self.level - 1].numbered


class Drawn(Value):
    map: np.ndarray
    labels: np.ndarray
    summary: GroupSummary | None = None
