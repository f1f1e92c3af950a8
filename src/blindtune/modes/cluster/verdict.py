"""Groups or none: the table against structureless copies that were searched in the same way."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from blindtune.contracts import Fits
from blindtune.model import Trial
from blindtune.modes.cluster import grouping
from blindtune.modes.cluster.scoring import Scorer, best_standard_score
from blindtune.modes.cluster.spec import Cluster

VALLEY_WEIGHT = 0.25
"""The score alone cannot tell a few plain groups from a thin cloud, which also cuts into steady pieces."""
DOUBT = 0.5
"""The share of the margin from which a table is unclear."""
HINT = 3.0
"""A valley this many standard errors deep, which the copies lack, makes a table unclear whatever its margin."""
CLOSE = 0.03
"""About the spread of a copy's strength. A margin this close to a line between two verdicts is partly luck."""
TIEBREAK_COPIES = 3


@dataclass(frozen=True)
class Evidence:
    """What the search of one table, or of one copy, came to."""

    score: float
    depth: float
    errors: float = 0.0

    @property
    def strength(self) -> float:
        return self.score + VALLEY_WEIGHT * self.depth


async def gather_evidence(fits: Fits, scorer: Scorer, trials: Sequence[Trial]) -> Evidence:
    agreed = await grouping.consensus(fits, scorer, [trial for own in grouping.panel(scorer, trials) for trial in own])
    return Evidence(best_standard_score(trials), agreed.get("depth", 0.0), agreed.get("errors", 0.0))


async def judge(table: Evidence, search_copy: Callable[[int], Awaitable[Evidence]], own: Cluster) -> dict[str, Any]:
    """With copies enough for a p-value, this stops once that can no longer reach alpha (Besag and Clifford)."""
    testing = 1 / (own.copies + 1) <= own.alpha
    copies, stronger = list[Evidence](), 0
    for number in range(own.copies):
        copies.append(await search_copy(number))
        stronger += copies[-1].strength >= table.strength
        if testing and (1 + stronger) / (1 + own.copies) > own.alpha:
            break
    while not testing and len(copies) < TIEBREAK_COPIES and _is_close(table, copies, own):
        copies.append(await search_copy(len(copies)))
    p_value = (1 + stronger) / (1 + len(copies)) if testing else None
    verdict = _verdict(table, copies, own)
    if verdict == "groups" and p_value is not None and p_value > own.alpha:
        verdict = "unclear"
    table_entry, *copy_entries = (vars(entry) | {"strength": entry.strength} for entry in (table, *copies))
    margin = _margin(table, copies)
    return {"verdict": verdict, "margin": margin, "p_value": p_value, "table": table_entry, "copies": copy_entries}


def _margin(table: Evidence, copies: Sequence[Evidence]) -> float:
    return table.strength - fmean(copy.strength for copy in copies)


def _verdict(table: Evidence, copies: Sequence[Evidence], own: Cluster, luck: float = 0.0) -> str:
    """`none` hides the groups, so it must be plain: a margin and a valley that both near their lines raise a doubt."""
    margin, rival = _margin(table, copies) + luck, fmean(copy.errors for copy in copies)
    if margin >= own.margin:
        return "groups"
    ahead = margin / (DOUBT * own.margin) if margin > 0 else 0.0
    valley = table.errors / HINT if rival < min(table.errors, HINT) else 0.0
    return "unclear" if math.hypot(ahead, valley) >= 1 else "none"


def _is_close(table: Evidence, copies: Sequence[Evidence], own: Cluster) -> bool:
    luck = CLOSE / len(copies) ** 0.5
    return _verdict(table, copies, own, -luck) != _verdict(table, copies, own, luck)
