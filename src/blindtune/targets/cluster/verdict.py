"""Groups or none: the table against structureless copies that were searched in the same way."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from blindtune.config.schema import Cluster


@dataclass(frozen=True)
class Evidence:
    """What the search of one table, or of one copy, came to."""

    score: float
    separation: Any


async def judge(table: Evidence, search_copy: Callable[[int], Awaitable[Evidence]], own: Cluster) -> dict[str, Any]:
    copies: list[Evidence] = []
    for number in range(own.copies):
        copies.append(await search_copy(number))
    margin = table.score - fmean(copy.score for copy in copies)
    return {
        "verdict": "groups" if margin >= own.margin else "unclear",
        "margin": margin,
        "p_value": None,
        "table": vars(table),
        "copies": list(map(vars, copies)),
    }
