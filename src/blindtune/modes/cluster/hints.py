"""Steering by a few rows whose class is known. Everything here is a pure function of arrays."""

from dataclasses import dataclass

import numpy as np

from blindtune.metrics.groups import adjusted_rands, by_size

SCORE_IN_HINTS = 10
"""The score without labels weighs as much as this many hints."""
FOLDS = 5
ROWS_TO_ASK = 10
RIVALS = 20


@dataclass(frozen=True)
class Hints:
    rows: np.ndarray
    """Places among the searched rows."""
    classes: np.ndarray
    """For each, a place among the `names`."""
    names: list[str]

    def only(self, kept: np.ndarray) -> "Hints":
        return Hints(self.rows[kept], self.classes[kept], self.names)


def merits(labels: np.ndarray, scores: np.ndarray, hints: Hints) -> np.ndarray:
    """Each candidate's adjusted Rand index on the hints, plus a share of its score.

    The index is the mean of two: for its groups as they are, and with the groups of one class joined.
    The hints say nothing of the classes that they lack. There the score decides, so those stay groups of their own.
    """
    hinted = labels[:, hints.rows]
    # Rows in no group are no group, so each gets a label of its own.
    hinted = np.where(hinted < 0, hinted.max(axis=1, keepdims=True) + np.cumsum(hinted < 0, axis=1), hinted)
    guesses = np.array([_by_the_other_hints(groups, hints) for groups in hinted])
    fit = (adjusted_rands(hinted, hints.classes[None]) + adjusted_rands(guesses, hints.classes[None]))[:, 0] / 2
    return fit + SCORE_IN_HINTS / len(hints.rows) * scores / max(scores.max(), 1e-12)


def _by_the_other_hints(groups: np.ndarray, hints: Hints) -> np.ndarray:
    """For each hint, the class of more than half of the others in its group, or else a label of its own."""
    counts, places = np.zeros((groups.max() + 1, len(hints.names)), int), np.arange(len(groups))
    np.add.at(counts, (groups, hints.classes), 1)
    others = counts[groups]
    others[places, hints.classes] -= 1
    return np.where(2 * others.max(axis=1) > others.sum(axis=1), others.argmax(axis=1), len(hints.names) + places)


def group_classes(labels: np.ndarray, hints: Hints) -> np.ndarray:
    """For each group, the class of more than half of its hints, or -1. A last -1 lets noise index it too."""
    counts = np.zeros((labels.max() + 2, len(hints.names)), int)
    np.add.at(counts, (labels[hints.rows], hints.classes), 1)
    return np.append(np.where(2 * counts.max(axis=1) > counts.sum(axis=1), counts.argmax(axis=1), -1)[:-1], -1)


def trusted(labels: np.ndarray, hints: Hints, neighbors: np.ndarray) -> Hints:
    """Less any hint that is alone in its group and lies at its border: it may have strayed in from the next."""
    groups = labels[hints.rows]
    is_inside = (labels[neighbors[hints.rows]] == groups[:, None]).all(axis=1)
    return hints.only(is_inside | (np.bincount(groups + 1)[groups + 1] > 1))


def joined(labels: np.ndarray, hints: Hints) -> np.ndarray:
    """The groups, with those of one class joined."""
    classes = group_classes(labels, hints)
    numbers = np.where(classes >= 0, classes, len(hints.names) + np.arange(len(classes)))
    return by_size(np.where(labels < 0, -1, numbers[labels]))


def tied_to_others(rows: np.ndarray, hints: Hints) -> bool:
    """Whether a hint among these rows has the class of one outside them, so that they are no group of their own."""
    inside = np.isin(hints.rows, rows)
    return bool(np.isin(hints.classes[inside], hints.classes[~inside]).any())


def cross_validated(labels: np.ndarray, scores: np.ndarray, hints: Hints) -> float:
    """The share of hints that land in a group of their class when the choice and the names are made without them."""
    folds = np.empty(len(hints.rows), int)
    folds[np.argsort(hints.classes, kind="stable")] = np.arange(len(folds)) % FOLDS
    right = 0
    for fold in np.unique(folds):
        known, hidden = hints.only(folds != fold), hints.only(folds == fold)
        chosen = labels[merits(labels, scores, known).argmax()]
        right += np.sum(group_classes(chosen, known)[chosen[hidden.rows]] == hidden.classes)
    return right / len(folds)


def doubtful(labels: np.ndarray, hints: Hints) -> np.ndarray:
    """Which hints lie in a group where most hints have another class."""
    found = group_classes(labels, hints)[labels[hints.rows]]
    return (found >= 0) & (found != hints.classes)


def rows_to_ask(labels: np.ndarray, scores: np.ndarray, hints: Hints, answer: np.ndarray) -> np.ndarray:
    """The rows whose class would help most (query by committee; Seung, Opper and Sompolinsky 1992).

    The best candidates, taken together, cut the rows into cells. A cell is worth asking about if it is large, has no
    hint, and the candidates disagree on its class or have none for it.
    """
    rivals = np.vstack([answer, labels[np.argsort(-merits(labels, scores, hints), kind="stable")[:RIVALS]]])
    guesses = np.array([group_classes(rival, hints)[rival] for rival in rivals])
    doubt = np.mean((guesses != guesses[0]) | (guesses < 0), axis=0)
    _, first, cells, sizes = np.unique(rivals, axis=1, return_index=True, return_inverse=True, return_counts=True)
    worth = (doubt[first] + 0.01) * sizes / (1 + np.bincount(cells[hints.rows], minlength=len(sizes))) ** 2
    asked, row_worth = list[int](), np.where(np.isin(np.arange(len(answer)), hints.rows), -1, worth[cells])
    while len(asked) < ROWS_TO_ASK and row_worth.max() > 0:
        asked.append(row := int(row_worth.argmax()))
        row_worth *= np.where(cells == cells[row], 0.05, np.where(answer == answer[row], 0.5, 1))  # spread them out
        row_worth[row] = -1
    return np.array(asked, int)
