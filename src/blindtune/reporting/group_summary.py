"""The few numbers that a study stores so that `group_figures` can draw its groups without the table."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from blindtune.features.describing import Description
from blindtune.features.describing.columns import columns_by_variable, input_values
from blindtune.features.describing.contrasts import Contrast, against_the_rest, sums_by
from blindtune.features.describing.groups import variables_of
from blindtune.features.describing.sampling import Sample, sample_groups
from blindtune.features.describing.variables import Family, Variables
from blindtune.features.extract import Features
from blindtune.model import Value

MOST_GROUPS = 30
MOST_MARKERS = 36
MOST_MARKERS_OF_GROUP = 6
PAIR_CANDIDATES = 12
PAIR_POINTS = 3_000
PAIR_POINTS_OF_GROUP = 30


class Profiles(Value):
    """A row for each group, and a column for each marker."""

    family: Family
    names: list[str]
    levels: np.ndarray
    """The group's mean. With shares, as a part of the highest; else in standard deviations from that of all rows."""
    shares: np.ndarray | None
    """Of the group's rows that have the gene or the word."""


class ColumnPair(Value):
    names: tuple[str, str]
    values: np.ndarray
    """Of some rows that have both, in the table's units."""
    groups: np.ndarray


class GroupSummary(Value):
    groups: list[int]
    """The numbers of those that are drawn: the largest, in order."""
    sizes: list[int]
    n_groups: int
    n_rows: int
    noise_rows: int
    profiles: Profiles | None = None
    pair: ColumnPair | None = None


def summarise_groups(features: Features, labels: np.ndarray, descriptions: Sequence[Description]) -> GroupSummary:
    """`labels` gives the group of each row of `features.matrix`, and `descriptions` are from `describe`."""
    counts = np.bincount(labels[features.origin[features.origin >= 0]] + 1)
    sizes = counts[1:]
    groups = sorted(group for group in np.argsort(-sizes, kind="stable")[:MOST_GROUPS].tolist() if sizes[group])
    sample, can_compare = sample_groups(features, labels), bool(groups) and np.count_nonzero(counts) > 1
    return GroupSummary(
        groups=groups,
        sizes=sizes[groups].tolist(),
        n_groups=np.count_nonzero(sizes),
        n_rows=counts.sum(),
        noise_rows=counts[0],
        profiles=_profiles(features, sample, {group: descriptions[group] for group in groups}) if can_compare else None,
        pair=_column_pair(features, sample) if can_compare else None,
    )


def _profiles(features: Features, sample: Sample, descriptions: dict[int, Description]) -> Profiles | None:
    variables = variables_of(features, sample)
    contrasts = against_the_rest(variables.values, sample)
    places = _in_turns([_worth_drawing(variables, descriptions[group], contrasts[group]) for group in descriptions])
    if not places:
        return None
    means = np.array([contrasts[group].mean[places] for group in descriptions])
    if variables.has_shares:
        levels, shares = means / means.max(axis=0), np.array([contrasts[group].share[places] for group in descriptions])
    else:
        overall = sample.weights @ variables.values[:, places] / sample.weights.sum()
        levels, shares = (means - overall) / next(iter(contrasts.values())).spread[places], None
    names = [variables.names[place] for place in places]
    return Profiles(family=variables.family, names=names, levels=levels, shares=shares)


def _worth_drawing(variables: Variables, description: Description, contrast: Contrast) -> list[int]:
    """The variables in a group's name, then those of its other markers that could have named it."""
    markers = [*description.markers, *description.sibling_markers]
    named = [marker for word in description.name.split(", ") for marker in markers if word.endswith(marker.feature)]
    places = dict.fromkeys(variables.names.index(marker.variable) for marker in named + markers)
    return [place for place in places if variables.word(place, contrast)][:MOST_MARKERS_OF_GROUP]


def _in_turns(choices: list[list[int]]) -> list[int]:
    """Every group's first choice, then every group's second, while there is room. A group's then stand together."""
    chosen_by: dict[int, int] = {}
    for turn in zip_longest(*choices):
        for group, variable in enumerate(turn):
            if variable is not None and len(chosen_by) < MOST_MARKERS:
                chosen_by.setdefault(variable, group)
    return sorted(chosen_by, key=chosen_by.__getitem__)


def _column_pair(features: Features, sample: Sample) -> ColumnPair | None:
    """The column whose ranks differ most between the groups, and the one with which it tells them apart best."""
    from scipy.stats import rankdata
    from sklearn.naive_bayes import GaussianNB

    columns = list(columns_by_variable(features).values())
    numbers = [place for place, column in enumerate(columns) if column.kind == "number"]
    if len(numbers) < 2 or features.table.reduced or features.kind == "directions":
        return None
    drawn = _drawn_rows(sample)
    rows, groups = sample.rows[drawn], sample.groups[drawn]
    ranks = rankdata(features.matrix[np.ix_(features.origin[rows], numbers)], axis=0) / (len(rows) + 1) - 0.5
    sizes = np.bincount(groups + 1).clip(1)
    between = (sums_by(groups + 1, np.ones(len(rows)), ranks) ** 2 / sizes[:, None]).sum(axis=0)
    first, *others = np.argsort(-between, kind="stable")[:PAIR_CANDIDATES]

    def accuracy(second: int) -> float:
        both, weights = ranks[:, [first, second]], 1 / sizes[groups + 1]
        return GaussianNB(var_smoothing=1e-3).fit(both, groups, weights).score(both, groups, weights)

    x, y = columns[numbers[first]], columns[numbers[max(others, key=accuracy)]]
    values = np.hstack([input_values(features, column)[rows] for column in (x, y)])
    known = ~np.isnan(values).any(axis=1)
    return ColumnPair(names=(x.name, y.name), values=values[known], groups=groups[known]) if known.any() else None


def _drawn_rows(sample: Sample) -> np.ndarray:
    """Places in the sample: each group in its proportion, but a small one with enough rows to be seen."""
    sizes = np.bincount(sample.groups + 1)[sample.groups + 1]
    chances = np.maximum(PAIR_POINTS * sample.weights / sample.weights.sum(), PAIR_POINTS_OF_GROUP / sizes)
    return np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
