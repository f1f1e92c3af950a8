"""Groups or none: from the tree's test of separation and, where the user asks for them, searches of null tables."""

from collections.abc import Awaitable, Callable
from statistics import fmean

from blindtune.constants import DOUBT
from blindtune.errors import FitFailed
from blindtune.modes.cluster.findings import Copies, Judgement
from blindtune.modes.cluster.spec import Cluster


async def against_copies(table: float, search_null: Callable[[int], Awaitable[float]], own: Cluster) -> Copies:
    """With copies enough for a p-value, this stops once that can no longer reach alpha (Besag and Clifford)."""
    count, nulls = own.copies or 0, list[float]()
    testing = 1 / (count + 1) <= own.alpha
    while len(nulls) < count and not (testing and (1 + sum(n >= table for n in nulls)) / (1 + count) > own.alpha):
        nulls.append(await search_null(len(nulls)))
    p_value = (1 + sum(null >= table for null in nulls)) / (1 + len(nulls)) if testing else None
    return Copies(table=table, nulls=nulls, margin=table - fmean(nulls), p_value=p_value)


async def judge(
    p_value: float, best_split: float, agreed: bool, copies: Callable[[], Awaitable[Copies]], own: Cluster
) -> Judgement:
    """`p_value` is the tree's. Null tables can only take a verdict of groups away."""
    if own.copies == 0 or own.gap_family == "none":
        return Judgement(withheld="none was asked for")
    try:
        held = await copies() if own.copies else None
    except FitFailed as failure:
        return Judgement(withheld=f"a fit on a null table failed: {failure.reason}")
    if held and held.p_value is not None:
        p_value = max(p_value, held.p_value)
    ahead = not held or own.margin is None or held.margin >= own.margin
    doubt = agreed or best_split <= DOUBT or bool(held and held.p_value and held.p_value <= own.alpha)
    return Judgement(
        verdict="groups" if p_value <= own.alpha and ahead else "unclear" if doubt else "none",
        p_value=p_value,
        best_split=best_split,
        copies=held,
    )
