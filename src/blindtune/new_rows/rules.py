"""Rules that give a row its group by its own columns, from scikit-learn's decision trees (CART, Breiman et al. 1984).

Each group has a short rule for people to read. One larger tree tells all groups apart, for a database to run.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from blindtune.features.describing.sampling import Sample, sample_groups
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.new_rows.conditions import Interval, Variable, variables_of
from blindtune.new_rows.values import single_columns
from blindtune.tables.numbers import Numbers

FAITHFUL = 0.8
"""The least precision and recall of a short rule, and the least agreement of rules.sql, on held-out rows."""
HELD_OUT = 1 / 3
MOST_CONDITIONS = 4
CONDITION_COST = 0.01
"""What a further condition must add to a short rule's F1 score."""
ROWS_INSIDE, ROWS_OUTSIDE = 300, 900
"""Those from which a short rule is learnt. They are enough to place its few thresholds."""
MOST_LEAVES = 60
LEAST_GAIN = 3e-4
"""In Gini impurity. A split that gains less moves a few rows in ten thousand."""
VARIABLES_PER_SPLIT = 30
"""In a wider table, each split chooses among so many random ones, which bounds the cost."""
HEADER = """\
-- Gives the number of a row's group, or -1. Use it as: SELECT *, <this text> AS cluster FROM your_table
-- Learnt from two thirds of the study's rows, such rules gave {agreement:.1%} of the others their group.
-- Numbers must be stored as numbers, durations as seconds, dates as dates or as 2024-01-31, and empty cells as NULL.
"""

Conditions = dict[Variable, Interval]
"""All of which must hold."""


class Rule(Value):
    condition: str
    """In SQL."""
    precision: float
    recall: float


class Rules(Value):
    short: dict[int, Rule]
    """By group number. A group that has no faithful rule is absent."""
    agreement: float
    """The share of held-out rows to which the larger tree gives their group."""
    sql: str | None
    """That tree as one CASE expression; None if it is not faithful."""


def find_rules(features: Features, labels: np.ndarray) -> Rules | None:
    """`labels` gives the group of each row of `features.matrix`, or -1.

    None without groups, and where no column means anything by itself, as among texts, genes and components.
    """
    columns = single_columns(features.encoder)
    if not columns or features.kind != "measures" or labels.max() < 0:
        return None
    sample, numbers = sample_groups(features, labels), Numbers(features.table)
    variables = [variable for column in columns for variable in variables_of(column, numbers, sample.rows)]
    learner = Learner.of(variables, sample)
    training, held_out = _split(features.origin[sample.rows], sample.groups)
    short = {int(group): learner.short_rule(group, training, held_out) for group in np.unique(labels[labels >= 0])}
    agreement = learner.agreement(learner.leaves(training), held_out)
    sql = _case(learner.leaves(np.arange(len(sample.rows))), agreement) if agreement >= FAITHFUL else None
    return Rules(short={group: rule for group, rule in short.items() if rule}, agreement=agreement, sql=sql)


def _split(distinct_rows: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training rows in a random order, and the same share of each group held out. Repeats stay on one side."""
    rng, held_out = np.random.default_rng(0), []
    for group in np.unique(groups):
        members = rng.permutation(np.unique(distinct_rows[groups == group]))
        held_out.append(members[: round(HELD_OUT * len(members))])
    is_held_out = np.isin(distinct_rows, np.concatenate(held_out))
    return rng.permutation(np.flatnonzero(~is_held_out)), np.flatnonzero(is_held_out)


@dataclass(frozen=True)
class Learner:
    variables: list[Variable]
    matrix: np.ndarray
    """Their values, standardised: a tree works in float32, and takes values within 1e-7 for the same."""
    groups: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, variables: list[Variable], sample: Sample) -> "Learner":
        values = np.ma.masked_invalid(np.column_stack([variable.values for variable in variables]))
        matrix = ((values - values.mean(axis=0)) / values.std(axis=0)).astype(np.float32).filled(np.nan)
        return cls(variables, matrix, sample.groups, sample.weights)

    def short_rule(self, group: int, training: np.ndarray, held_out: np.ndarray) -> Rule | None:
        """The node with the best F1 score in a shallow tree of this group against the rest, if it is faithful."""
        is_member, weights = self.groups == group, self.weights.copy()
        inside, outside = training[is_member[training]], training[~is_member[training]]
        weights[inside] *= max(len(inside) / ROWS_INSIDE, 1)
        weights[outside] *= max(len(outside) / ROWS_OUTSIDE, 1)
        rows = np.concatenate([inside[:ROWS_INSIDE], outside[:ROWS_OUTSIDE]])
        tree = self._fit(rows, is_member, weights, max_depth=MOST_CONDITIONS)

        def merit(conditions: Conditions) -> float:
            precision, recall = self._precision_and_recall(conditions, is_member, training)
            return 2 * precision * recall / (precision + recall or 1) - CONDITION_COST * len(conditions)

        best = max((conditions for _, conditions in self._nodes(tree, rows)), key=merit)
        precision, recall = self._precision_and_recall(best, is_member, held_out)
        if not best or min(precision, recall) < FAITHFUL:
            return None
        return Rule(condition=_sql(best), precision=round(precision, 3), recall=round(recall, 3))

    def leaves(self, rows: np.ndarray) -> list[tuple[int, Conditions]]:
        """The group and the conditions of each leaf in a tree of all groups. No row meets those of two."""
        tree = self._fit(rows, self.groups, self.weights, max_leaf_nodes=MOST_LEAVES, min_impurity_decrease=LEAST_GAIN)
        groups, structure = tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)], tree.tree_
        is_pure = structure.children_left < 0
        for node in np.flatnonzero(~is_pure)[::-1]:  # children come after their parent
            children = [structure.children_left[node], structure.children_right[node]]
            is_pure[node] = is_pure[children].all() and (groups[children] == groups[node]).all()
        return [(int(groups[node]), path) for node, path in self._nodes(tree, rows, is_pure) if is_pure[node]]

    def agreement(self, leaves: list[tuple[int, Conditions]], rows: np.ndarray) -> float:
        """Among the rows that the study or the tree puts in a group, since a large background would flatter it."""
        found = np.full(len(rows), -1)
        for group, conditions in leaves:
            found[_meet(conditions, rows)] = group
        groups = self.groups[rows]
        weights = self.weights[rows] * ((found >= 0) | (groups >= 0))
        return round(float(weights[found == groups].sum() / (weights.sum() or 1)), 3)

    def _precision_and_recall(
        self, conditions: Conditions, wanted: np.ndarray, rows: np.ndarray
    ) -> tuple[float, float]:
        met, weights = _meet(conditions, rows), self.weights[rows]
        hits = float(weights[met & wanted[rows]].sum())
        return (hits / weights[met].sum(), hits / weights[wanted[rows]].sum()) if hits else (0, 0)

    def _fit(self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, **limits: float) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        width = min(VARIABLES_PER_SPLIT, len(self.variables))
        tree = DecisionTreeClassifier(min_samples_leaf=2, max_features=width, random_state=0, **limits)
        return tree.fit(self.matrix[rows], targets[rows], weights[rows])

    def _nodes(self, tree: Any, rows: np.ndarray, ends: np.ndarray | None = None) -> Iterator[tuple[int, Conditions]]:
        """Each node with the conditions that lead to it, down to the leaves or to the nodes marked in `ends`."""
        structure, waiting = tree.tree_, [(0, rows, Conditions())]
        ends = structure.children_left < 0 if ends is None else ends
        while waiting:
            node, rows, path = waiting.pop()
            yield node, path
            if ends[node]:
                continue
            variable, scaled = self.variables[structure.feature[node]], self.matrix[rows, structure.feature[node]]
            empty_goes_left = bool(structure.missing_go_to_left[node])
            goes_left = np.where(np.isnan(scaled), empty_goes_left, scaled <= structure.threshold[node])
            left, right = _sides(variable, rows[goes_left], rows[~goes_left], empty_goes_left)
            for child, part, side in (
                (structure.children_right[node], rows[~goes_left], right),
                (structure.children_left[node], rows[goes_left], left),
            ):
                waiting.append((child, part, path | {variable: path.get(variable, Interval()) & side}))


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


def _meet(conditions: Conditions, rows: np.ndarray) -> np.ndarray:
    met = np.ones(len(rows), bool)
    for variable, interval in conditions.items():
        met &= interval.holds(variable.values[rows])
    return met


def _sql(conditions: Conditions) -> str:
    return " AND ".join(variable.sql(interval) for variable, interval in conditions.items()) or "1 = 1"


def _case(leaves: list[tuple[int, Conditions]], agreement: float) -> str:
    in_order = sorted(leaves, key=lambda leaf: leaf[0])
    lines = "".join(f"  WHEN {_sql(conditions)} THEN {group}\n" for group, conditions in in_order)
    return f"{HEADER.format(agreement=agreement)}CASE\n{lines}  ELSE -1\nEND\n"
