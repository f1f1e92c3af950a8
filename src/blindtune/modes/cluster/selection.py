"""The choice of the winner. Arrays in, a candidate's place out. A labeling has -1 for rows in no group."""

from dataclasses import dataclass

import numpy as np

from blindtune.metrics.groups import adjusted_rands, overlaps
from blindtune.model import Value

SHARPNESS = 25
"""A candidate that scores 4% under the best has a third of its say."""
LEADERS = 40
"""Further candidates would have next to none."""
MOST_FINALISTS = 16
AS_GOOD = 0.995
"""Two subsets cannot tell finer differences between finalists."""
SHAPE_WEIGHT = 2 / 3
CLOUD_AGREEMENT = 0.55
"""The reference clusterings seldom agree more than this with cuts through one large cloud."""


class References(Value):
    """Reference clusterings: what other algorithms, on every preparation, make of the same rows."""

    labels: np.ndarray
    families: list[str]
    """Of each labeling. A family is one algorithm on one preparation, from coarse to fine."""
    shapes: np.ndarray
    """For two or three columns, HDBSCAN's groups of the columns themselves. Only it sees rings and spirals."""

    def agreement(self, labelings: np.ndarray, without: str = "", rows: np.ndarray | None = None) -> np.ndarray:
        """For each labeling, its adjusted Rand index with each family's closest member, averaged over the families.

        That is comparable across preparations, which measures of compactness are not. A reference is scored `without`
        its own family. Under two groups agree with nothing.
        """
        references = np.vstack([self.labels, self.shapes])
        found = adjusted_rands(labelings, references if rows is None else references[:, rows]).clip(0)
        found[labelings.max(axis=1) < 1] = 0
        families = np.array(self.families)
        closest = [found[:, np.flatnonzero(families == name)].max(axis=1) for name in sorted({*families} - {without})]
        if not len(self.shapes):
            return np.mean(closest, axis=0)
        # Each counts, so that the shapes which last over many sizes win.
        return (1 - SHAPE_WEIGHT) * np.mean(closest, axis=0) + SHAPE_WEIGHT * found[:, len(families) :].mean(axis=1)


@dataclass(frozen=True)
class Pool:
    """The candidates that may win."""

    labels: np.ndarray
    scores: np.ndarray
    has_background: np.ndarray
    """Which of them keep only dense groups, and leave the other rows as a background."""


def finalists(pool: Pool, references: References, count: int) -> dict[int, float]:
    """The candidates that gave the `count` groupings with most merit, each with its merit.

    Where the table is a few dense groups in a background, the only finalist is the candidate that shows them best.
    """
    ordinary = np.flatnonzero(~pool.has_background | pool.has_background.all())
    merits = leaders_merits(pool.labels[ordinary], pool.scores[ordinary])
    best, dense = ordinary[merits.argmax()], dense_groups(pool.labels, np.flatnonzero(pool.has_background))
    if dense is not None and (
        pool.has_background[best]
        or cuts_one_cloud(pool.labels[best], np.flatnonzero(pool.labels[dense] < 0), references)
    ):
        return {dense: 1.0}
    return {int(ordinary[place]): merit for place, merit in highest(merits, count).items()}


def highest(merits: np.ndarray, count: int) -> dict[int, float]:
    """The places that have one of the `count` highest merits, each with its merit."""
    order = np.argsort(-merits, kind="stable")[:MOST_FINALISTS]
    lowest = np.unique(merits[order])[-count:][0]
    return {int(place): float(merits[place]) for place in order if merits[place] >= lowest}


def leaders_merits(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """High for a candidate that both scores high and resembles the others that do.

    The very highest score may be a lucky cut. So each leader's squared score is multiplied by its adjusted Rand index
    with all leaders, the better ones counting more.
    """
    leaders, merits = np.argsort(-scores, kind="stable")[:LEADERS], np.zeros(len(scores))
    relative = scores[leaders] / max(scores.max(), 1e-12)
    resemblance = adjusted_rands(labels[leaders], labels[leaders]) @ np.exp(SHARPNESS * (relative - 1))
    merits[leaders] = (relative**2 * resemblance).round(9)
    return merits


def steadiest(merits: dict[int, float], stabilities: dict[int, float]) -> int:
    """The finalist with the most merit times the root of its stability, which is how well new fits agree with it.

    Coarse groups are always steady, so a higher power would favour them. Of settings that tie, the middle one has
    most room on either side.
    """
    worths = _worths(merits, stabilities)
    tied = [place for place, worth in worths.items() if worth == max(worths.values())]
    return tied[(len(tied) - 1) // 2]


def is_settled(merits: dict[int, float], stabilities: dict[int, float]) -> bool:
    """Whether the finalists whose stability is still unknown could at best tie with the steadiest of the others."""
    unknown = [merit for place, merit in merits.items() if place not in stabilities]
    return max(_worths(merits, stabilities).values()) >= AS_GOOD * max(unknown, default=0)


def _worths(merits: dict[int, float], stabilities: dict[int, float]) -> dict[int, float]:
    return {place: merits[place] * max(stability, 0) ** 0.5 for place, stability in stabilities.items()}


def dense_groups(labels: np.ndarray, tried: np.ndarray) -> int | None:
    """Of the candidates with a background, the one with the most groups that the others find too.

    None unless a third of them find dense groups while leaving two thirds of the rows as background.
    """
    found = [place for place in tried if 2 / 3 < np.mean(labels[place] < 0) < 1]
    if not found or 3 * len(found) < len(tried):
        return None

    def confirmed_groups(place: int) -> float:
        support = np.mean([overlaps(labels[place], labels[other]).max(axis=1) for other in found], axis=0)
        return float(np.sum(support - 1 / 4))

    return int(max(found, key=confirmed_groups))


def cuts_one_cloud(labels: np.ndarray, rows: np.ndarray, references: References) -> bool:
    """Whether these rows are cut into pieces that the references do not bear out.

    A large class beside tight ones also looks like a background, but the best candidate then leaves it whole.
    """
    is_whole = np.bincount(labels[rows] + 1).max() > 0.9 * len(rows)
    return bool(not is_whole and references.agreement(labels[None, rows], rows=rows)[0] < CLOUD_AGREEMENT)
