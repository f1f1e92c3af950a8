"""The first sentences of a cluster study's answer, which claim no more than its tests have shown."""

from blindtune.errors import counted
from blindtune.modes.cluster.findings import Doubt, Findings, Group, Level
from blindtune.modes.cluster.spec import Cluster

DOUBTS: dict[Doubt, str] = {
    "weak_valley": "There is a hint of a dip in density between two of them, but chance could give one as deep.",
    "no_valley": (
        "Other algorithms find similar groups, but we found no dip in density between them. "
        "They may be parts of one continuous population."
    ),
    "background": (
        "They are much denser than the rows around them, but the test, which compares one group with another, "
        "could not confirm them."
    ),
    "blending_topics": (
        "We found no dip in density between them, and other algorithms cut the texts in other places. "
        "They may be topics that blend into each other, or parts of one."
    ),
    "shuffled_words": (
        "The words of these texts go together no more than shuffled words do, and one shared word is enough to draw "
        "texts into a group."
    ),
    "batch": "They come from different batches, so a dip in density between them may be the batches' doing.",
    "null_tables": "Random tables like this one, which have no groups, gave dips in density about as deep.",
    "above_null_tables": "They beat those of random tables like this one, but we found no dip in density between them.",
}


def is_separated(group: Group, alpha: float) -> bool:
    return group.p_value is not None and group.p_value <= alpha


def count_separated(level: Level, alpha: float) -> int:
    return sum(is_separated(group, alpha) for group in level.numbered.values())


def headline(found: Findings, settings: Cluster) -> str:
    verdict, groups = found.judgement.verdict, counted(len(found.groups), "group")
    if not found.groups:
        return "No groups: the rows of this table look like one population."
    if verdict is None:
        return f"The search drew {groups}. There is no verdict on whether they are real: {found.judgement.withheld}."
    if found.earlier_method:
        return (
            f"Found {groups}." if verdict == "groups" else f"Unclear: the search drew {groups}, which may not be real."
        )
    if verdict == "none":
        return (
            f"These {groups} are cuts through one population, not separate groups: there is no dip in density "
            "between them."
        )
    if verdict == "unclear":
        cuts = "cuts, and cannot be shown to be separate groups" if settings.groups else "not shown to be separate"
        return f"Unclear: these {groups} are {cuts}. {DOUBTS[found.judgement.doubt or 'no_valley']}"

    separated = count_separated(found.levels[found.level - 1], settings.alpha)
    if separated == len(found.groups):
        return f"Found {groups}. Each is separated from its nearest neighbour by a dip in density."
    if separated:
        return (
            f"Found {groups}, of which {separated} {'is' if separated == 1 else 'are'} separated from "
            f"{'its' if separated == 1 else 'their'} nearest neighbour by a dip in density. "
            "The other borders may be cuts through a continuum."
        )
    split = min(found.splits, key=lambda split: split.p_value)
    return (
        f"Drew {groups}, but none is shown to be separated from its nearest neighbour, so they may be cuts. The table "
        f"is not one population, though: a dip in density parts groups {split.group} and {split.other} of "
        f"level {split.level}."
    )


def p_text(value: float | None) -> str:
    return "" if value is None else "< 0.001" if value < 0.001 else f"{value:.2g}"
