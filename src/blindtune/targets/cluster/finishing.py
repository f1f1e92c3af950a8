"""From the winner to a label, a confidence and a place on the map for every row."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.contracts import Fits, Outcome, all_in_order
from blindtune.metrics.groups import count_groups, vote
from blindtune.model import Params, Trial
from blindtune.seeds import derive_seed
from blindtune.store.folder import FIGURE_DATA
from blindtune.targets.cluster import describing, grouping, tasks
from blindtune.targets.cluster.applying import MODEL
from blindtune.targets.cluster.placing import Groups
from blindtune.targets.cluster.rows import Context
from blindtune.targets.cluster.scoring import Scorer
from blindtune.targets.maps.base import MapTarget
from blindtune.targets.maps.script import FITTED_ROWS, hdbscan_script, umap_script
from blindtune.targets.maps.settings import hdbscan_settings
from blindtune.targets.maps.stored import IDS, ROWS, by_input_row, embedding_table, id_column


class Finish:
    """`fitted` lists the distinct rows of the final fit, and the context those of them that were searched."""

    def __init__(self, target: MapTarget, context: Context, fitted: np.ndarray, fits: Fits) -> None:
        self._target, self._context, self._fitted, self._fits = target, context, fitted, fits
        self._features, self._seed = target.features, derive_seed(context.seed, "final")
        self._sampled = fitted[context.sampled]

    async def find_groups(self, winner: Trial, scorer: Scorer, panel: list[list[Trial]]) -> None:
        """Fit the winner, and find the groups of the sample: the panel's consensus, or without one the winner's."""
        self._winner = winner
        self._umap = self._target.umap_settings(winner.params)
        if "n_epochs" not in winner.params:
            del self._umap["n_epochs"]  # the short layouts were for the search
        self._hdbscan = hdbscan_settings(winner.params, len(self._fitted) / len(self._features.matrix))
        self._final_fit = tasks.fit_whole, self._umap, self._hdbscan, self._seed
        members = list(itertools.chain(*panel))
        self._final, self._flat, *agreed = await all_in_order(
            [
                self._fits.fit(*self._final_fit),
                self._flat_map(winner.params),
                *([grouping.consensus(self._fits, scorer, members)] if panel else []),
            ]
        )
        self._refined = bool(agreed) and self._is_allowed(agreed[0]["labels"], winner)
        self._labels = agreed[0]["labels"] if self._refined else self._final["labels"][self._context.sampled]
        self._voters = len(members) * scorer.recipe.n_subsets if self._refined else 0

        settings = [winner.params] * scorer.recipe.n_subsets + [best.params for best, *_ in panel if self._refined]
        count = self._target.config.run.cluster.refits
        refits = await grouping.refit(self._fits, scorer.recipe, settings, count, self._refined)
        self._stability = grouping.stability(self._labels, refits)

    async def _flat_map(self, params: Params) -> dict[str, Any]:
        """A 2-D map of the sample to draw, unless the final fit gives one."""
        if self._umap.get("n_components", 2) == 2:
            return {}
        settings = self._target.umap_settings(params) | {"n_components": 2}
        return await self._fits.fit(tasks.map_sample, settings, self._seed)

    def _is_allowed(self, labels: np.ndarray, winner: Trial) -> bool:
        """The user's constraints hold for the final groups too."""
        metrics = winner.metrics | {
            "n_groups": count_groups(labels),
            "noise_fraction": float((labels < 0).mean()),
        }
        return metrics["n_groups"] >= 2 and self._target.objective.violation(metrics) == 0

    async def outcome(self, verdict: dict[str, Any], findings: dict[str, Any]) -> Outcome:
        features, origin = self._features, self._features.origin
        reach = (await self._fits.compute(tasks.measure_reach, self._labels))["reach"]
        groups = Groups(self._labels, self._stability.confidence, reach)
        labels, confidence = await self._place_all(groups)
        anchors, fit_labels = await self._extend_fit()
        if not self._refined:
            confidence[labels != fit_labels], labels = 0, fit_labels
        findings |= self._describe(labels, fit_labels) | {"verdict": verdict}
        if verdict.get("verdict") == "none":
            labels, confidence = np.full_like(labels, -1), np.zeros_like(confidence)

        ids = id_column(features.id_name, features.ids)
        columns = {"cluster": labels, "confidence": confidence.round(3)}
        columns |= {"fit_cluster": fit_labels} if self._refined or verdict.get("verdict") == "none" else {}
        table = pa.table(ids | {name: by_input_row(origin, values) for name, values in columns.items()})
        rows = {"origin": origin, "fitted": self._fitted, "anchors": anchors}
        embedding = embedding_table(ids, rows, self._final["map"])
        flat = self._flat["map"] if self._flat else self._final["map"][self._context.sampled]
        return Outcome(
            self._winner.trial_id,
            summary={key: verdict.get(key) for key in self._target.summary_keys} | {"n_groups": count_groups(labels)},
            findings=findings,
            tables={
                "labels.csv": table,
                "labels.parquet": table,
                "embedding.csv": embedding,
                IDS: pa.table(ids),
            },
            arrays={
                ROWS: rows,
                FIGURE_DATA: {"map": flat, "labels": labels[self._sampled]},
                FITTED_ROWS: self._target.fitted_rows(self._fitted),
                MODEL: vars(groups) | vars(features.scaling) | {"matrix": features.matrix[self._sampled]},
            },
        )

    async def _place_all(self, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
        total = len(self._features.matrix)
        labels, confidence = np.empty(total, np.int32), np.empty(total, np.float32)
        labels[self._sampled], confidence[self._sampled] = groups.labels, groups.confidence
        if len(others := np.delete(np.arange(total), self._sampled)):
            placed = await self._target.in_blocks(
                others, lambda rows: self._fits.compute(tasks.place_rows, rows, groups)
            )
            labels[others], confidence[others] = placed["labels"], placed["confidence"]
        return labels, confidence

    async def _extend_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """The nearest fitted rows of each row outside the final fit, and that fit's label for every row."""
        total = len(self._features.matrix)
        labels, anchors = np.empty(total, np.int32), np.empty((0, 0), np.int32)
        labels[self._fitted] = self._final["labels"]
        if len(others := np.delete(np.arange(total), self._fitted)):
            found = await self._target.in_blocks(others, lambda rows: self._fits.compute(tasks.anchor_rows, rows))
            anchors = found["anchors"]
            labels[others] = vote(self._final["labels"][anchors])
        return anchors, labels

    def _describe(self, labels: np.ndarray, fit_labels: np.ndarray) -> dict[str, Any]:
        features, stable = self._features, self._stability
        used = features.origin >= 0
        labels, fit_labels = labels[features.origin[used]], fit_labels[features.origin[used]]
        script = umap_script(self._umap, self._seed, self._umap["n_neighbors"], "hdbscan") + hdbscan_script(
            self._hdbscan
        )
        return {
            "script": script,
            "maps": {str(self._winner.trial_id): self._fits.key(*self._final_fit)},
            "voters": self._voters,
            "rows": {
                "sampled": len(self._sampled),
                "fitted": len(self._fitted),
                "distinct": len(features.matrix),
            },
            "sizes": np.bincount(labels + 1).tolist(),
            "fit_groups": count_groups(fit_labels),
            "recurrence": stable.recurrence.tolist(),
            "refit_counts": stable.counts,
            "refit_fit_counts": stable.fit_counts,
            "markers": describing.markers(features.matrix[self._sampled], features.scaling.names, self._labels),
            "classes": features.classes and describing.against_classes(features.classes, used, labels, fit_labels),
        }
