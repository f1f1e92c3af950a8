"""How far other algorithms, on other preparations, find the same groups. That is comparable across preparations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blindtune.constants import DISTINCT, UNANIMOUS
from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import adjusted_rands, by_size, majority
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.search.rows import View


@dataclass(frozen=True)
class Witnesses:
    panels: list[np.ndarray]
    """For each algorithm and preparation, its groups at every size. The size that fits best counts."""
    shapes: list[np.ndarray]
    """HDBSCAN's own groups of a table with few columns. Each counts, so that what lasts over many sizes wins."""

    def agreement(self, labelings: np.ndarray) -> np.ndarray:
        """A labeling with under two groups agrees with nothing."""
        sizes = [len(panel) for panel in self.panels]
        found = adjusted_rands(labelings, np.vstack([*self.panels, *self.shapes])).clip(0)
        found[labelings.max(axis=1) < 1] = 0
        best = np.maximum.reduceat(found[:, : sum(sizes)], np.cumsum([0, *sizes[:-1]]), axis=1).mean(axis=1)
        return (best + 2 * found[:, sum(sizes) :].mean(axis=1)) / 3 if self.shapes else best

    def among(self, rows: np.ndarray) -> "Witnesses":
        return Witnesses([panel[:, rows] for panel in self.panels], [own[rows] for own in self.shapes])

    @cached_property
    def cross_examined(self) -> tuple[np.ndarray, np.ndarray]:
        """Every witness's groups, and their agreement with the other witnesses."""
        heard, agreements = list[np.ndarray](), list[float]()
        for place, panel in enumerate(self.panels):
            heard += map(by_size, panel)
            agreements += list(Witnesses(self.panels[:place] + self.panels[place + 1 :], self.shapes).agreement(panel))
        return np.array(heard), np.array(agreements)

    def joining(self, labels: np.ndarray) -> np.ndarray | None:
        """The finest way to join these groups on which nearly all coarser witnesses agree."""
        panels = [
            np.array([by_size(majority(labels, own)[labels] + (labels >= 0)) for own in coarser])
            for panel in self.panels
            if (coarser := [own for own in panel if 0 < own.max() < labels.max()])
        ]
        if not panels:
            return None
        found = np.unique(np.vstack(panels), axis=0)
        agreed, new = (
            Witnesses(panels, []).agreement(found) > UNANIMOUS,
            adjusted_rands(labels[None], found)[0] < DISTINCT,
        )
        return max(found[agreed & new], key=lambda own: own.max(), default=None)


async def call_witnesses(fits: Fits, views: Sequence[View], few_columns: bool) -> Witnesses:
    calls = [(view, name) for view in views for name in ("leiden", "mixtures")]
    shapes = [(view, "hdbscan") for view in views if few_columns and "+" not in view.preparation]
    heard = [own.labels for own in await all_in_order(fits.compute(tasks.testify, *call) for call in calls + shapes)]
    return Witnesses(heard[: len(calls)], [own for panel in heard[len(calls) :] for own in panel if own.max() > 0])
