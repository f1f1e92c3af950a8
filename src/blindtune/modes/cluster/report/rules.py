"""The report's section on the groups' rules."""

from collections.abc import Iterator

from blindtune.errors import listing
from blindtune.modes.cluster.findings import Findings
from blindtune.new_rows.rules import FAITHFUL, MOST_CONDITIONS
from blindtune.reporting.document import Block, Grid, Heading


def rule_blocks(found: Findings, most_groups: int) -> Iterator[Block]:
    if found.rules_agreement is None:
        return
    yield Heading("Rules")
    rows = [
        [number, rule.condition, f"{rule.precision:.0%}", f"{rule.recall:.0%}"]
        for number, group in found.groups.items()
        if (rule := group.rule)
    ]
    if rows:
        yield Grid(["group", "rule", "precision", "recall"], rows[:most_groups])
        yield (
            "Precision is the share of the rows that meet the rule which are in the group, and recall the share of the "
            "group that meets it. Both are from rows that took no part in finding the rule."
        )
    if lacking := [str(number) for number, group in found.groups.items() if not group.rule]:
        which = f"group{'s' * (len(lacking) > 1)} {listing(lacking)}" if rows else "any group"
        yield (
            f"No short rule is faithful to {which}: the best of up to {MOST_CONDITIONS} conditions had a precision or "
            f"a recall under {FAITHFUL:.0%}."
        )
    share = f"the right group to {found.rules_agreement:.0%} of the rows that were set aside to check them"
    if found.rules_agreement >= FAITHFUL:
        yield f"rules.sql lets a database assign the groups, by longer rules. They gave {share}."
    else:
        yield f"There is no rules.sql, since even long rules only gave {share}. Use blindtune apply instead."
