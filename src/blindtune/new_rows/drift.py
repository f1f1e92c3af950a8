"""Whether a new table is still like the study's.

A change is drift only if it is both too large to be chance and large enough to matter. A test alone would raise the
alarm at any trifle in a large table, and a size alone at chance in a small one.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from blindtune.features.columns import Column
from blindtune.features.describing.variables import number
from blindtune.new_rows.profiles import ColumnProfile

ALPHA = 0.01
"""The chance of a false alarm from the novel rows, from the groups, and from all columns together: 3% in all."""
NOVEL_EXCESS = 0.05
"""The least rise in the share of novel rows that matters."""
SHARE_MOVED = 0.1
"""The least share of all rows that must have moved between groups, between categories, or into empty cells."""
DISTRIBUTION_MOVED = 0.15
"""The least distance between two distributions that matters. A normal one has then moved by half a deviation."""
SLACK = 0.1
"""As a share of the interquartile range. Without it, a price that goes from 9.99 to 10.00 would move all its rows."""
LINKED_NEIGHBORS = 5


@dataclass(frozen=True)
class Share:
    then: float
    now: float


@dataclass(frozen=True)
class ColumnChange:
    column: str
    size: float
    """From 0 to 1: roughly the share of rows that would have to move to undo it."""
    text: str
    """In the user's units, such as "empty in 2% of rows, now 40%"."""
    drifted: bool


@dataclass(frozen=True)
class Drift:
    """How the rows given to `apply` differ from the study's. docs/new-rows.md defines each part."""

    novel: Share
    novel_drifted: bool
    groups: dict[int, Share]
    """Among the rows that have a group."""
    groups_drifted: bool
    columns: list[ColumnChange]
    """Those that drifted first, and then by size."""
    new_group: float
    """The share of all rows that are novel and lie together; 0 unless the novel rows have drifted."""
    absent_genes: float
    """The share of the study's genes that the table lacks."""

    @property
    def drifted(self) -> bool:
        moved = self.novel_drifted or self.groups_drifted or any(change.drifted for change in self.columns)
        return moved or self.absent_genes >= SHARE_MOVED


def novel_rows_drifted(then: np.ndarray, now: np.ndarray) -> bool:
    """Both tell for each row whether it is novel. Fisher's exact test, one-sided."""
    from scipy.stats import hypergeom

    p_value = hypergeom.sf(now.sum() - 1, len(then) + len(now), then.sum() + now.sum(), len(now))
    return bool(p_value < ALPHA and now.mean() - then.mean() >= NOVEL_EXCESS)


def shares_drifted(then: np.ndarray, now: np.ndarray, alpha: float = ALPHA) -> bool:
    """Both count the rows of each kind. A kind has moved if Fisher's exact test says so, corrected by Bonferroni."""
    from scipy.stats import hypergeom

    if not (then.sum() and now.sum()):
        return False
    chance = then.sum() + now.sum(), then + now, now.sum()
    p_values = 2 * np.minimum(hypergeom.cdf(now, *chance), hypergeom.sf(now - 1, *chance))
    changes = (shares(now) - shares(then))[p_values < alpha / len(then)]
    return bool(max(changes[changes > 0].sum(), -changes[changes < 0].sum()) >= SHARE_MOVED)


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(counts.sum(), 1)


def compare_columns(
    columns: list[Column], then: Mapping[str, ColumnProfile], now: Mapping[str, ColumnProfile]
) -> list[ColumnChange]:
    """The larger change of each column: that of its values, or of its share of empty cells."""
    alpha, changes = ALPHA / max(2 * len(columns), 1), []
    for column in columns:
        before, after = then[column.name], now[column.name]
        found = [_change_of_empty_cells(column, before, after, alpha)]
        if before.filled and after.filled:
            compare = _change_of_levels if column.kind == "category" else _change_of_distribution
            found.insert(0, compare(column, before, after, alpha))
        changes.append(min(found, key=_most_notable_first))
    return sorted(changes, key=_most_notable_first)


def _most_notable_first(change: ColumnChange) -> tuple[bool, float]:
    return not change.drifted, -change.size


def _change_of_empty_cells(column: Column, then: ColumnProfile, now: ColumnProfile, alpha: float) -> ColumnChange:
    counts = np.array([then.empty, then.filled]), np.array([now.empty, now.filled])
    before, after = (float(shares(count)[0]) for count in counts)
    text = f"empty in {before:.0%} of rows, now {after:.0%}"
    return ColumnChange(column.name, abs(after - before), text, shares_drifted(*counts, alpha))


def _change_of_levels(column: Column, then: ColumnProfile, now: ColumnProfile, alpha: float) -> ColumnChange:
    counts = np.array(then.counts), np.array(now.counts)
    before, after = map(shares, counts)
    level = int((after - before).argmax())
    names = [*column.levels, f"other values (such as {', '.join(now.other_values)})"]
    text = f"{names[level]} in {before[level]:.0%} of rows, now {after[level]:.0%}"
    return ColumnChange(column.name, float(np.abs(after - before).sum() / 2), text, shares_drifted(*counts, alpha))


def _change_of_distribution(column: Column, then: ColumnProfile, now: ColumnProfile, alpha: float) -> ColumnChange:
    """The Kolmogorov-Smirnov distance, but forgiving a small shift, as Lévy's does. That makes the test cautious."""
    from scipy.special import kolmogi

    before, after = np.array(then.quantiles), np.array(now.quantiles)
    slack = SLACK * np.subtract(*np.quantile(before, [0.75, 0.25])) + 1e-6 * np.ptp(before)
    size = max(_excess_below(before, after, slack), _excess_below(after, before, slack))
    by_chance = kolmogi(alpha) * np.sqrt(1 / then.filled + 1 / now.filled)
    drifted = bool(size >= max(DISTRIBUTION_MOVED, by_chance))
    return ColumnChange(column.name, size, f"mean {_in_units(column, then)}, now {_in_units(column, now)}", drifted)


def _excess_below(values: np.ndarray, others: np.ndarray, slack: float) -> float:
    """How much more of the sorted `values` than of the `others` can lie below one limit."""
    counts = np.arange(1, len(values) + 1) - np.searchsorted(others, values + slack, side="right")
    return float(max(counts.max(), 0) / len(values))


def _in_units(column: Column, profile: ColumnProfile) -> str:
    """The mean, since the median of a column with several peaks can jump from one to another by chance."""
    values = np.array([profile.mean, *np.quantile(profile.quantiles, [0.1, 0.9], method="nearest")])
    mean, low, high = values.astype("datetime64[D]") if column.kind == "date" else map(number, values)
    return str(mean) if column.kind == "flag" else f"{mean} (80% from {low} to {high})"


def largest_novel_group(points: np.ndarray, is_novel: np.ndarray) -> float:
    """The share of the rows in the largest set of novel ones that have only each other as their nearest neighbours."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import kneighbors_graph

    if is_novel.sum() <= LINKED_NEIGHBORS:
        return 0
    graph = kneighbors_graph(points, LINKED_NEIGHBORS)
    among_novel = np.flatnonzero(is_novel & (graph @ is_novel == LINKED_NEIGHBORS))
    largest = np.bincount(connected_components(graph[among_novel][:, among_novel])[1]).max(initial=0)
    return float(largest / len(points)) if largest > LINKED_NEIGHBORS else 0
