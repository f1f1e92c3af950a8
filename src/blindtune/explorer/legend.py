"""What a study tells the page about its groups, and the form in which the page holds that."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from blindtune.features.describing import Description, Marker
from blindtune.model import Value
from blindtune.reporting.drawing import shortened

LISTED_MARKERS = 10
LISTED_SIBLING_MARKERS = 5
EXAMPLE_LENGTH = 300


class Grouping(NamedTuple):
    title: str
    labels: np.ndarray
    """Of the distinct rows."""
    descriptions: Sequence[Description]
    """By group number. That of a number without rows is never shown."""
    separated: Sequence[bool | None] = ()
    """By group number: whether a test showed it to be apart from its nearest neighbour; None if none was made."""
    p_values: Sequence[float | None] = ()
    """By group number: that of the test."""
    number: int | None = None
    """What a `level` edit calls it, if that is not its place among the levels, from 1."""


class Legend(NamedTuple):
    levels: Sequence[Grouping]
    """The coarsest first."""
    recommended: int
    """Its place among the levels."""
    confidence: np.ndarray
    verdict: str = ""
    """A sentence on how sure the groups are."""
    edits: str = ""
    """The study's edits.toml, to which the page adds."""


class ListedMarker(Value):
    feature: str
    text: str
    shade: str
    """The title of the shade that shows it. A large table's page may have had no room for that."""


class Group(Value):
    number: int
    size: int
    name: str
    separated: bool | None
    p_value: float | None
    markers: list[ListedMarker]
    sibling: int | None
    sibling_markers: list[ListedMarker]
    follows_batch: bool
    examples: list[str]


class Level(Value):
    number: int
    groups: list[Group]
    """Those that have rows."""


def listed_levels(legend: Legend, origin: np.ndarray, titles: Mapping[str, str]) -> list[Level]:
    """`titles` gives the shade of each variable whose name it does not bear."""

    def listed(markers: Sequence[Marker]) -> list[ListedMarker]:
        return [
            ListedMarker(feature=marker.feature, text=marker.text, shade=titles.get(marker.variable, marker.variable))
            for marker in markers
        ]

    def groups(level: Grouping) -> list[Group]:
        sizes = np.bincount(level.labels[origin[origin >= 0]] + 1)[1:]
        facts = zip_longest(sizes.tolist(), level.descriptions, level.separated, level.p_values)
        return [
            Group(
                number=number,
                size=size,
                name=description.name,
                separated=separated,
                p_value=p_value,
                markers=listed(description.markers[:LISTED_MARKERS]),
                sibling=description.sibling,
                sibling_markers=listed(description.sibling_markers[:LISTED_SIBLING_MARKERS]),
                follows_batch=description.follows_batch,
                examples=[shortened(text, EXAMPLE_LENGTH) for text in description.examples],
            )
            for number, (size, description, separated, p_value) in enumerate(facts)
            if size
        ]

    return [Level(number=level.number or place, groups=groups(level)) for place, level in enumerate(legend.levels, 1)]


def marker_shades(levels: Sequence[Level], recommended: int) -> list[str]:
    """Their titles, the most wanted first: every group's first markers, then every group's second, and so on."""
    groups = [group for level in (levels[recommended], *levels) for group in level.groups]
    ranks = zip_longest(*(group.markers for group in groups), *(group.sibling_markers for group in groups))
    return list(dict.fromkeys(marker.shade for rank in ranks for marker in rank if marker and marker.shade))
