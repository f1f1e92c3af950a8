"""From the tree of the searched rows to groups, a confidence and a place on the map for every row."""

from dataclasses import dataclass

import numpy as np

from blindtune.constants import NEIGHBORS, SECOND_LOOK
from blindtune.contracts import Fits, all_in_order
from blindtune.features.extract import Features
from blindtune.maps.placing import extend_map
from blindtune.maps.target import blocks
from blindtune.model import Params
from blindtune.modes.cluster.predict import Model
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.tree import tasks
from blindtune.modes.cluster.tree.growing import Grower, Tree
from blindtune.seeds import derive_seed

KEPT_OF_RARE = 200
"""The rows of a rare group that are stored to vote on new ones."""


@dataclass(frozen=True)
class Selection:
    """Which of the table's distinct rows are searched, and which the workers hold."""

    total: int
    sampled: np.ndarray
    pooled: np.ndarray

    @property
    def others(self) -> np.ndarray:
        return np.delete(np.arange(self.total), self.sampled)


@dataclass(frozen=True)
class Labelled:
    finest: np.ndarray
    """The group of each distinct row at the finest level. `model.tree` leads to the others."""
    confidence: np.ndarray
    anchors: np.ndarray
    flat: np.ndarray
    model: Model
    rare_p_values: list[float]
    """Rare groups come last at every level."""
    settings: Params
    """All that reproduce.py needs."""


class Labeller:
    def __init__(
        self, fits: Fits, grower: Grower, features: Features, rows: Selection, own: Cluster, seed: int
    ) -> None:
        self._fits, self._grower, self._features, self._rows, self._own, self._seed = (
            fits,
            grower,
            features,
            rows,
            own,
            seed,
        )

    async def label(self, tree: Tree) -> Labelled:
        rows, matrix, view = self._rows, self._features.matrix, self._grower.view
        finest, confidence, distances = (np.zeros(rows.total, kind) for kind in (np.int32, np.float32, np.float32))
        finest[rows.sampled], confidence[rows.sampled] = tree.known.labels, tree.known.confidence
        settings = dict(self._grower.recipe) | {"sample_rows": self._own.sample_rows}
        anchors, rare = np.empty((0, 0), np.int32), list[tasks.RareGroup]()
        if len(others := rows.others):
            work = (
                self._fits.compute(tasks.place_block, view, tree.known, matrix[own]) for own in blocks(others, matrix)
            )
            placed = await all_in_order(work)
            finest[others], confidence[others], anchors, distances[others] = (
                np.concatenate([getattr(block, name) for block in placed])
                for name in ("labels", "confidence", "anchors", "distances")
            )
        assert tree.known.tree is not None
        levels = tree.known.tree
        if len(others) and self._own.refine:
            looking = settings | {
                "second_look": self._grower.plain_map(n_neighbors=NEIGHBORS[0]),
                "alpha": self._own.alpha,
            }
            arguments = matrix, rows.sampled, (tree.known.recommended(finest), distances), looking
            rare = (await self._fits.compute(tasks.find_rare, *arguments, derive_seed(self._seed, "rare"))).groups
            settings = looking if rare else settings
        for group in rare:
            finest[group.rows], confidence[group.rows] = levels.shape[1] - 1, 1
            levels = np.insert(levels, -1, levels.max(axis=1) + 1, axis=1)

        extra = np.concatenate([rows.sampled[:0], *(group.rows[:KEPT_OF_RARE] for group in rare)])
        voters = np.append(rows.sampled, extra)
        model = Model(
            labels=finest[voters],
            confidence=confidence[voters],
            reach=np.insert(tree.known.reach, -1, np.full(len(rare), tree.known.reach[:-1].max(initial=0))),
            matrix=matrix[voters],
            preparation=view.preparation,
            n_measures=self._features.n_measures,
            n_fitted=len(rows.sampled),
            tree=levels,
            level=tree.level,
        )
        if (errors := self._features.errors) is not None:
            confidence = await self._within_errors(model, model.recommended(finest), errors)
        flat = await self._flat_map(anchors, np.concatenate([extra[:0], *(group.rows for group in rare)])[:SECOND_LOOK])
        return Labelled(finest, confidence, anchors, flat, model, [group.p_value for group in rare], settings)

    async def _within_errors(self, model: Model, groups: np.ndarray, errors: np.ndarray) -> np.ndarray:
        matrix = self._features.matrix
        arguments = self._grower.view, model.matrix[model.n_fitted :], model.at_recommended_level()
        drawn = await all_in_order(
            self._fits.compute(
                tasks.redraw_block,
                *arguments,
                (matrix[own], errors[own], groups[own]),
                derive_seed(self._seed, "errors", int(own[0])),
            )
            for own in blocks(np.arange(len(matrix)), matrix)
        )
        return np.concatenate([block.shares for block in drawn])

    async def _flat_map(self, anchors: np.ndarray, rare: np.ndarray) -> np.ndarray:
        rows, matrix = self._rows, self._features.matrix
        if matrix.shape[1] == 2:
            return matrix
        # UMAP's own scale for the start can set islands a thousand times their width apart.
        settings = self._grower.plain_map(n_components=2, min_dist=0.1) | {"init_rescale": "isotropic"}
        extra = np.setdiff1d(rare, rows.pooled)
        fitted = await self._fits.fit(
            tasks.flat_map, self._grower.view, matrix[extra], settings, derive_seed(self._seed, "flat")
        )
        flat = extend_map(fitted.map[np.searchsorted(rows.pooled, rows.sampled)], rows.sampled, anchors)
        flat[np.append(rows.pooled, extra)] = fitted.map
        return flat
