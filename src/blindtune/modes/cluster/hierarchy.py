"""Nested levels of groups: how they are drawn from the candidates, and how a person's edits change them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from blindtune.metrics.groups import (
    adjusted_rand,
    adjusted_rands,
    by_size,
    contingency,
    count_groups,
    majority,
    rough_adjusted_rands,
)
from blindtune.modes.cluster.fitting.noise import fill_noise

MOST_LEVELS = 4
DISTINCT, SAME = 0.8, 0.95
"""Labelings whose adjusted Rand index is under the first are different answers, and above the second the same."""
SMALLEST_GROUP = 5


def nest(
    answer: np.ndarray, candidates: np.ndarray, scores: np.ndarray, neighbors: np.ndarray
) -> list[tuple[np.ndarray, int | None]]:
    """Levels around the answer, from coarse to fine, each with the place of its candidate; None for the answer.

    The best candidate that differs from all levels so far is made to nest with them, and taken if it still differs.
    Any way to join two groups scores well, but only a natural level is found again and again. So the best is that
    with the highest score times the root of the number of candidates that give the same groups.
    """
    support = np.sum(rough_adjusted_rands(candidates) > SAME, axis=1)
    order = np.argsort(-scores * np.sqrt(support), kind="stable")
    ranked = candidates[order]
    levels: list[tuple[np.ndarray, int | None]] = [(answer, None)]
    is_new = (adjusted_rands(answer[None], ranked)[0] < DISTINCT) & (ranked.max(axis=1) > 0)
    while answer.max() >= 0 and len(levels) < MOST_LEVELS and is_new.any():
        best = int(is_new.argmax())
        drawn, is_new[best] = ranked[best], False
        depth = sum(count_groups(labels) < count_groups(drawn) for labels, _ in levels)
        coarser = levels[depth - 1][0] if depth else np.minimum(answer, 0)
        nested = (
            _between(drawn, coarser, levels[depth][0]) if depth < len(levels) else _below(drawn, coarser, neighbors)
        )
        if nested.max() > 0 and all(adjusted_rand(nested, labels) < DISTINCT for labels, _ in levels):
            levels.insert(depth, (nested, int(order[best])))
            is_new &= adjusted_rands(np.array([drawn, nested]), ranked).max(axis=0) < DISTINCT
    return levels


def _between(drawn: np.ndarray, coarser: np.ndarray, finer: np.ndarray) -> np.ndarray:
    """Each finer group goes whole to the drawn group that holds most of it, and no group crosses a coarser border."""
    joined = majority(finer, drawn)[finer] + 1
    return by_size(np.where(finer < 0, -1, joined * (coarser.max() + 1) + coarser))


def _below(drawn: np.ndarray, coarser: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Each coarser group, divided among the drawn groups that lie mostly in it."""
    shared = contingency(drawn, coarser)[1:, 1:]
    parents = np.append(np.where(shared.max(axis=1) >= SMALLEST_GROUP, shared.argmax(axis=1), -2), -2)
    within = np.where(coarser[neighbors] == coarser[:, None], neighbors, np.arange(len(drawn))[:, None])
    filled = fill_noise(np.where(parents[drawn] == coarser, drawn, -1), within)
    # Rows that no drawn group reaches go with the largest part of their group, or stay the whole of it.
    largest = np.append(contingency(coarser, filled)[1:, 1:].argmax(axis=1) if filled.max() >= 0 else [], 0).astype(int)
    filled = np.where(filled < 0, largest[np.minimum(coarser, len(largest) - 1)], filled)
    return by_size(np.where(coarser < 0, -1, filled * (coarser.max() + 1) + coarser))


@dataclass(frozen=True)
class Tree:
    """Rows belong to leaves, and each level puts the leaves into groups. After edits, a number may have no rows."""

    groups: np.ndarray
    """Levels by leaves. A last column of -1 lets noise index it too."""
    level: int
    """The place of `cluster` among the levels, from 0."""
    names: dict[frozenset[int], str] = field(default_factory=dict)
    """What people have called the group of these leaves."""

    @classmethod
    def of(cls, levels: Sequence[np.ndarray], level: int) -> "Tree":
        """The leaves are the groups of the finest level."""
        return cls(np.array([majority(levels[-1], labels) for labels in levels], np.int32), level)

    @property
    def cluster(self) -> np.ndarray:
        return self.groups[self.level]

    def leaves(self, group: int, level: int | None = None) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.groups[self.level if level is None else level] == group).tolist())

    def with_new_groups(self, count: int) -> "Tree":
        """With further leaves, each of which is a group of its own at every level."""
        added = self.groups.max(axis=1, keepdims=True) + 1 + np.arange(count, dtype=np.int32)
        return replace(self, groups=np.hstack([self.groups[:, :-1], added, self.groups[:, -1:]]))

    def named(self, group: int, name: str) -> "Tree":
        return replace(self, names=self.names | {self.leaves(group): name})

    def merged(self, numbers: Sequence[int]) -> "Tree":
        """The lowest number stays, and the first name. Coarser groups that hold parts of the new one are merged too."""
        groups, leaves = self.groups.copy(), np.isin(self.cluster, numbers)
        for level in groups[: self.level + 1]:
            level[np.isin(level, level[leaves])] = level[leaves].min()
        tree = replace(self, groups=groups)
        name = next(filter(None, (self.names.get(self.leaves(number)) for number in sorted(numbers))), None)
        return tree.named(min(numbers), name) if name else tree

    def divided(self, group: int, count: int) -> "Tree":
        """With `count` new leaves in place of this group's. The first keeps the group's number."""
        old, first = self.leaves(group), self.groups.shape[1] - 1
        groups = self.with_new_groups(count).groups
        groups[: self.level, first:-1] = groups[: self.level, [min(old)]]
        groups[self.level :, first + 1 : -1] -= 1
        groups[self.level :, first] = groups[self.level :, sorted(old)].min(axis=1)
        # The old leaves still vote on rows before these are divided, so they all stand for the first part.
        groups[self.level :, sorted(old)] = groups[self.level :, [first]]
        new = frozenset(range(first, first + count))
        return Tree(groups, self.level, {key | new if old <= key else key: name for key, name in self.names.items()})

    def name(self, group: int, level: int, described: str) -> str:
        """A person's name for it; or that of the smallest named group around it, and then its own description."""
        leaves = self.leaves(group, level)
        around = min((key for key in self.names if leaves <= key), key=len, default=None)
        if around is None:
            return described
        return self.names[around] if around == leaves else f"{self.names[around]}: {described}"
