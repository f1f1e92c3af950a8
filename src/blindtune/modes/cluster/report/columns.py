"""What the answer says of the columns that the groups follow: the features, the batch, and unused ones."""

import shlex
from collections.abc import Iterator

from blindtune.errors import listing
from blindtune.features.influence import Influence
from blindtune.modes.cluster.findings import Findings

CONFOUNDED = 0.3
"""Under this mixing, the groups are mostly the batches over again."""
NAMED_COLUMNS = 3
NAMED_FEATURES = 5
NOTABLE_SHARE = 0.05
WEIGHTED = 1.5
"""A weight is named from this many times the usual one, up or down."""
NEGLIGIBLE = 0.1


def column_warnings(found: Findings) -> Iterator[str]:
    """They come right after the headline."""
    yield from _confounding(found)
    for followed in found.followed[:NAMED_COLUMNS]:
        opening, role = ("The", "is a feature") if followed.is_feature else ("Warning: the", "was not used")
        yield (
            f"{opening} groups follow the column {followed.column}, which {role} (they explain {followed.share:.0%} of "
            "it). That is good news if it holds known classes. If it is a batch, whose differences should not make "
            f"groups, run again with {_option(followed.column)}"
        )


def dependence_sentences(found: Findings) -> Iterator[str]:
    """For the answer and for the methods paragraph."""
    if not (found.groups and found.influences):
        return
    first, *others = found.influences[:NAMED_FEATURES]
    leading = [first, *(influence for influence in others if influence.share >= NOTABLE_SHARE)]
    named = ", ".join(f"{one.column} ({one.share:.0%}{_weight(one)})" for one in leading)
    if first.share >= NOTABLE_SHARE:
        yield f"The differences between the groups owe most to {named}."
    else:
        yield f"The differences between the groups are spread over many columns. The largest part is that of {named}."
    if idle := [influence.column for influence in found.influences if influence.weight < NEGLIGIBLE]:
        yield f"These columns were given next to no weight: {listing(idle)}."


def _weight(influence: Influence) -> str:
    is_usual = 1 / WEIGHTED < influence.weight < WEIGHTED
    return "" if is_usual else f"; it counts {influence.weight:.2g} times as much as a typical column"


def _option(column: str) -> str:
    return f"--batch{'=' if column.startswith('-') else ' '}{shlex.quote(column)}"


def _confounding(found: Findings) -> Iterator[str]:
    if not (corrections := found.corrections):
        return
    warning = f"Warning: batch and groups cannot be told apart ({corrections.column})."
    if found.groups and found.batch_mixing is not None and found.batch_mixing < CONFOUNDED:
        yield f"{warning} The batches share few groups, so what parts the groups may be the batch alone."
    elif lone := [str(number) for number, group in found.groups.items() if group.description.follows_batch]:
        yield f"{warning} These groups are whole batches, so their markers may be the batch's: {listing(lone)}."
    elif corrections.chosen != "none" and found.judgement.verdict in ("none", "unclear"):
        yield (
            f"Warning: no groups are shown to be separate after the correction. If the batches ({corrections.column}) "
            "hold different kinds of row, batch and groups cannot be told apart, and the correction has erased both."
        )
