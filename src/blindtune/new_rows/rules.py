"""Rules that give a row its group by its own columns.

Each group has a short rule for people to read. One larger tree tells all groups apart, for a database to run.
"""

import numpy as np

from blindtune.features.describing.sampling import sample_groups
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.new_rows.conditions import variables_of
from blindtune.new_rows.trees import Conditions, Examples, Tree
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
JITTERED_ROWS = 4_000
"""A smaller table is filled up to so many rows with jittered copies."""
HEADER = """\
-- Gives the number of a row's group, or -1. Use it as: SELECT *, <this text> AS cluster FROM your_table
-- Learnt from two thirds of the study's rows, such rules gave {agreement:.1%} of the others their group.
-- Numbers must be stored as numbers, durations as seconds, dates as dates or as 2024-01-31, and empty cells as NULL.
"""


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
    examples = Examples(variables, sample.groups, sample.weights)
    training, held_out = map(examples.take, _split(features.origin[sample.rows], sample.groups))
    short = {group: _short_rule(group, training, held_out) for group in np.unique(labels[labels >= 0]).tolist()}
    agreement = _agreement(_long_rules(training), held_out)
    sql = HEADER.format(agreement=agreement) + _case(examples) if agreement >= FAITHFUL else None
    return Rules(short={group: rule for group, rule in short.items() if rule}, agreement=agreement, sql=sql)


def _split(distinct_rows: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training rows in a random order, and the same share of each group held out. Repeats stay on one side."""
    rng, held_out = np.random.default_rng(0), []
    for group in np.unique(groups):
        members = rng.permutation(np.unique(distinct_rows[groups == group]))
        held_out.append(members[: round(HELD_OUT * len(members))])
    is_held_out = np.isin(distinct_rows, np.concatenate(held_out))
    return rng.permutation(np.flatnonzero(~is_held_out)), np.flatnonzero(is_held_out)


def _short_rule(group: int, training: Examples, held_out: Examples) -> Rule | None:
    """The node with the best F1 score in a shallow tree of this group against the rest, if it is faithful."""
    inside, outside = np.flatnonzero(training.groups == group), np.flatnonzero(training.groups != group)
    some = training.take(np.concatenate([inside[:ROWS_INSIDE], outside[:ROWS_OUTSIDE]]))
    is_member = some.groups == group
    stands_for = np.where(is_member, len(inside) / ROWS_INSIDE, len(outside) / ROWS_OUTSIDE).clip(1)
    tree = Tree(Examples(some.variables, is_member, some.weights * stands_for), max_depth=MOST_CONDITIONS)

    def merit(conditions: Conditions) -> float:
        precision, recall = _precision_and_recall(conditions, group, training)
        return 2 * precision * recall / (precision + recall or 1) - CONDITION_COST * len(conditions)

    best = max(tree.paths(), key=merit)
    precision, recall = _precision_and_recall(best, group, held_out)
    if not best or min(precision, recall) < FAITHFUL:
        return None
    return Rule(condition=training.sql(best), precision=round(precision, 3), recall=round(recall, 3))


def _precision_and_recall(conditions: Conditions, group: int, examples: Examples) -> tuple[float, float]:
    met, is_member, weights = examples.meet(conditions), examples.groups == group, examples.weights
    hits = weights[met & is_member].sum()
    return (hits / weights[met].sum(), hits / weights[is_member].sum()) if hits else (0, 0)


def _long_rules(examples: Examples) -> list[tuple[int, Conditions]]:
    """The leaves of a tree of all groups. No row meets the conditions of two."""
    limits = {"max_leaf_nodes": MOST_LEAVES, "min_impurity_decrease": LEAST_GAIN}
    leaves, copies = Tree(examples, **limits).leaves(), JITTERED_ROWS // len(examples) - 1
    has_ragged_boundaries = len(leaves) > len({group for group, _ in leaves})
    return Tree(examples.jittered(copies), **limits).leaves() if has_ragged_boundaries and copies > 0 else leaves


def _agreement(leaves: list[tuple[int, Conditions]], examples: Examples) -> float:
    """Among the rows that the study or the tree puts in a group, since a large background would flatter it."""
    found = np.full(len(examples), -1)
    for group, conditions in leaves:
        found[examples.meet(conditions)] = group
    weights = examples.weights * ((found >= 0) | (examples.groups >= 0))
    return round(float(weights[found == examples.groups].sum() / (weights.sum() or 1)), 3)


def _case(examples: Examples) -> str:
    leaves = sorted(_long_rules(examples), key=lambda leaf: leaf[0])
    lines = "".join(f"  WHEN {examples.sql(conditions)} THEN {group}\n" for group, conditions in leaves)
    return f"CASE\n{lines}  ELSE -1\nEND\n"
