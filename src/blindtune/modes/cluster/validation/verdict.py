"""Groups or none: from the test of separation and, where the user asks for them, searches of null tables."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from blindtune.modes.cluster.findings import Copies, Doubt, Judgement, Split
from blindtune.modes.cluster.spec import Cluster


def is_borne_out(agreement: float, rows: int, columns: int) -> bool:
    """Whether the references agree with the winner more than they do on one round cloud of that shape.

    The line follows simulations: 0.5 for three columns, less for more, and more under 500 rows. It only tells
    `unclear` from `none`.
    """
    return agreement > 0.5 * (3 / min(columns, 50)) ** 0.2 * max(500 / rows, 1) ** 0.25


def judge(splits: Sequence[Split], doubt: Doubt | None, copies: Copies | None, settings: Cluster) -> Judgement:
    """`doubt` is a reason why there may be groups although no valley shows. Null tables never give `groups`."""
    p_value = min((split.p_value for split in splits), default=1.0)
    if p_value <= settings.alpha:
        doubt = "null_tables"
    elif any(split.p_raw <= settings.alpha for split in splits):
        doubt = "weak_valley"
    if copies and copies.p_value is not None:
        doubt = doubt or ("above_null_tables" if copies.p_value <= settings.alpha else None)
        p_value = max(p_value, copies.p_value)
    if p_value <= settings.alpha and (not copies or settings.margin is None or copies.margin >= settings.margin):
        return Judgement(verdict="groups", p_value=p_value, copies=copies)
    return Judgement(verdict="unclear" if doubt else "none", p_value=p_value, doubt=doubt, copies=copies)


async def against_copies(table: float, search_null: Callable[[int], Awaitable[float]], settings: Cluster) -> Copies:
    """With copies enough for a p-value, this stops once that can no longer reach alpha (Besag and Clifford 1991)."""
    count, nulls = settings.copies or 0, list[float]()
    testing = 1 / (count + 1) <= settings.alpha
    while len(nulls) < count and not (testing and (1 + sum(n >= table for n in nulls)) / (1 + count) > settings.alpha):
        nulls.append(await search_null(len(nulls)))
    p_value = (1 + sum(null >= table for null in nulls)) / (1 + len(nulls)) if testing else None
    return Copies(table=table, nulls=nulls, margin=table - fmean(nulls), p_value=p_value)
