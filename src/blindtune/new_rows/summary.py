"""Drift in a few lines."""

from collections.abc import Iterator

from blindtune.errors import listing
from blindtune.new_rows.drift import SHARE_MOVED, Drift

LISTED_GROUPS = 8
DRIFTED_COLUMNS, STEADY_COLUMNS = 5, 2
NEARLY_ALL = 0.9


def drift_lines(drift: Drift) -> Iterator[str]:
    moved_most = sorted(drift.groups.items(), key=lambda item: -abs(item[1].now - item[1].then))[:LISTED_GROUPS]
    if any(share.now for share in drift.groups.values()):
        title = "Shares of the groups" + " that moved most" * (len(drift.groups) > LISTED_GROUPS)
        shares = (f"group {group} {share.then:.0%} -> {share.now:.0%}" for group, share in sorted(moved_most))
        yield f"{title}: {', '.join(shares)}."
    yield f"Rows that fit no group: {drift.novel.now:.1%}, where {drift.novel.then:.1%} were expected."
    if drift.novel_drifted and drift.novel.now >= NEARLY_ALL:
        yield "Hardly any row is like the study's. Check that the table is of the same kind, and in the same units."
    elif drift.new_group:
        yield f"{drift.new_group:.0%} of all rows fit no group and lie close together. They may be a new group."

    drifted = [change for change in drift.columns if change.drifted]
    if listed := drifted[:DRIFTED_COLUMNS] or [change for change in drift.columns[:STEADY_COLUMNS] if change.size]:
        yield "The columns that moved most:"
        yield from (f"  {change.column}: {change.text}" for change in listed)
    causes = {
        "more rows fit no group": drift.novel_drifted,
        "the groups' shares have changed": drift.groups_drifted,
        f"values have changed in {listing((change.column for change in drifted), DRIFTED_COLUMNS)}": bool(drifted),
        f"it lacks {drift.absent_genes:.0%} of the study's genes": drift.absent_genes >= SHARE_MOVED,
    }
    if drift.drifted:
        yield f"The table has drifted: {'; '.join(cause for cause, holds in causes.items() if holds)}."
    else:
        yield "No drift: every change could be chance, or is too small to matter."
