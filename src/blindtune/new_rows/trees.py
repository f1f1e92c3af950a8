"""scikit-learn's decision trees (CART, Breiman et al. 1984), read as conditions in the user's units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from blindtune.new_rows.conditions import Interval, Measure, Variable

VARIABLES_PER_SPLIT = 30
"""In a wider table, each split chooses among so many random ones, which bounds the cost."""
JITTER_NEIGHBORS = 15

Conditions = dict[int, Interval]
"""By the place of their variable. All must hold."""


@dataclass(frozen=True)
class Examples:
    """Rows with their groups."""

    variables: list[Variable]
    groups: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: np.ndarray) -> "Examples":
        variables = [replace(variable, values=variable.values[rows]) for variable in self.variables]
        return Examples(variables, self.groups[rows], self.weights[rows])

    def meet(self, conditions: Conditions) -> np.ndarray:
        met = np.ones(len(self), bool)
        for place, interval in conditions.items():
            met &= interval.holds(self.variables[place].values)
        return met

    def sql(self, conditions: Conditions) -> str:
        return " AND ".join(self.variables[place].sql(interval) for place, interval in conditions.items()) or "1 = 1"

    @cached_property
    def matrix(self) -> np.ndarray:
        """Standardised, since a tree works in float32 and takes values within 1e-7 for the same."""
        values = np.ma.masked_invalid(np.column_stack([variable.values for variable in self.variables]))
        return ((values - values.mean(axis=0)) / values.std(axis=0)).astype(np.float32).filled(np.nan)

    def jittered(self, copies: int) -> "Examples":
        """These rows, and copies whose measures are moved by half the difference between two of their neighbours.

        From few rows, a tree puts a threshold wherever they happen to leave a gap. From many it follows the boundary,
        as in Breiman and Shang's born-again trees (1996).
        """
        from sklearn.neighbors import NearestNeighbors

        count, rows = min(JITTER_NEIGHBORS, len(self) - 1), np.tile(np.arange(len(self)), 1 + copies)
        nearest = NearestNeighbors(n_neighbors=count).fit(np.nan_to_num(self.matrix)).kneighbors()[1]
        first, second = nearest[rows, np.random.default_rng(0).integers(count, size=(2, len(rows)))]
        is_moved = (np.arange(len(rows)) >= len(self)) & (self.groups[first] == self.groups[second])
        more = self.take(rows)
        for variable, copy in zip(self.variables, more.variables, strict=True):
            if isinstance(variable, Measure):
                values = variable.values
                moved = copy.values + is_moved * np.nan_to_num(values[first] - values[second]) / 2
                copy.values[:] = moved.clip(np.fmin.reduce(values), np.fmax.reduce(values))
        return more


class Tree:
    """Fitted to the examples' groups, within scikit-learn's `limits`."""

    def __init__(self, examples: Examples, **limits: float) -> None:
        from sklearn.tree import DecisionTreeClassifier

        width = min(VARIABLES_PER_SPLIT, len(examples.variables))
        fitted = DecisionTreeClassifier(min_samples_leaf=2, max_features=width, random_state=0, **limits)
        fitted.fit(examples.matrix, examples.groups, examples.weights)
        self._examples = examples
        self._nodes: Any = fitted.tree_
        self._groups = fitted.classes_[self._nodes.value[:, 0].argmax(axis=1)]

    def paths(self) -> list[Conditions]:
        """The conditions that lead to each node."""
        return [path for _, path in self._walk(self._nodes.children_left < 0)]

    def leaves(self) -> list[tuple[int, Conditions]]:
        """The group and the conditions of each. A branch whose leaves all have one group counts as one leaf."""
        is_leaf = self._nodes.children_left < 0
        for node in np.flatnonzero(~is_leaf)[::-1]:  # children come after their parent
            children = [self._nodes.children_left[node], self._nodes.children_right[node]]
            is_leaf[node] = is_leaf[children].all() and (self._groups[children] == self._groups[node]).all()
        return [(int(self._groups[node]), path) for node, path in self._walk(is_leaf) if is_leaf[node]]

    def _walk(self, is_leaf: np.ndarray) -> Iterator[tuple[int, Conditions]]:
        nodes, waiting = self._nodes, [(0, np.arange(len(self._examples)), Conditions())]
        while waiting:
            node, rows, path = waiting.pop()
            yield node, path
            if is_leaf[node]:
                continue
            place, empty_goes_left = int(nodes.feature[node]), bool(nodes.missing_go_to_left[node])
            scaled = self._examples.matrix[rows, place]
            goes_left = np.where(np.isnan(scaled), empty_goes_left, scaled <= nodes.threshold[node])
            parts, children = (rows[goes_left], rows[~goes_left]), (nodes.children_left, nodes.children_right)
            sides = _sides(self._examples.variables[place], *parts, empty_goes_left)
            for child, part, side in zip(children, parts, sides, strict=True):
                waiting.append((child[node], part, path | {place: path.get(place, Interval()) & side}))


def _sides(variable: Variable, left: np.ndarray, right: np.ndarray, empty_goes_left: bool) -> tuple[Interval, Interval]:
    """A split in the user's units. If the column had no empty cell, neither side takes one: that would be a guess."""
    below = float(np.fmax.reduce(variable.values[left], initial=-math.inf))
    above = float(np.fmin.reduce(variable.values[right], initial=math.inf))
    # A side with nothing but empty cells makes the sum infinite, which leaves no value on that side.
    threshold = variable.threshold(below, above) if math.isfinite(below + above) else below + above
    has_empty = bool(np.isnan(variable.values).any())
    return (
        Interval(high=threshold, takes_empty=has_empty and empty_goes_left),
        Interval(low=threshold, takes_empty=has_empty and not empty_goes_left),
    )
