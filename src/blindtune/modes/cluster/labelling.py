"""From the groups of the sample to a label, a confidence and a place on the map for every input row."""

from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.contracts import Fits, Outcome
from blindtune.maps.script import FITTED_ROWS
from blindtune.maps.stored import IDS, ROWS, Rows, by_input_row, embedding_table, id_column
from blindtune.maps.target import MapTarget
from blindtune.metrics.groups import count_groups, vote
from blindtune.model import Value
from blindtune.modes.cluster import describing, tasks
from blindtune.modes.cluster.finishing import Finished
from blindtune.modes.cluster.predict import ENCODER, MODEL
from blindtune.modes.cluster.rows import Selection
from blindtune.store.folder import FIGURE_DATA


class Findings(Value, extra="allow"):
    """What the report tells."""


class Arrays(Value, extra="allow"):
    """Arrays by name."""


class Labelling:
    def __init__(self, target: MapTarget, rows: Selection, finished: Finished) -> None:
        self._target, self._features, self._rows, self._finished = target, target.features, rows, finished

    async def outcome(self, fits: Fits, verdict: dict[str, Any], findings: dict[str, Any]) -> Outcome:
        features, finished, rows = self._features, self._finished, self._rows
        labels, confidence = await self._place_all(fits)
        anchors, fit_labels = await self._extend_fit(fits)
        if not finished.voters:
            confidence[labels != fit_labels], labels = 0, fit_labels
        findings = findings | self._describe(labels, fit_labels) | {"verdict": verdict}
        if no_groups := verdict.get("verdict") == "none":
            labels, confidence = np.full_like(labels, -1), np.zeros_like(confidence)

        ids = id_column(features.id_name, features.ids)
        columns = {"cluster": labels, "confidence": confidence.round(3)}
        columns |= {"fit_cluster": fit_labels} if finished.voters or no_groups else {}
        table = pa.table(ids | {name: by_input_row(features.origin, values) for name, values in columns.items()})
        placement = Rows(origin=features.origin, fitted=rows.fitted, anchors=anchors)
        embedding = embedding_table(ids, placement, finished.fit.embedding)
        return Outcome(
            finished.winner.trial_id,
            summary={key: verdict.get(key) for key in self._target.summary_keys} | {"n_groups": count_groups(labels)},
            winner=findings.pop("winner", {}),
            findings=Findings(**findings),
            tables={"labels.csv": table, "labels.parquet": table, "embedding.csv": embedding, IDS: pa.table(ids)},
            values={
                ROWS: placement,
                FIGURE_DATA: Arrays(map=finished.fit.flat, labels=labels[rows.sampled]),
                FITTED_ROWS: self._target.fitted_rows(rows.fitted),
                MODEL: Arrays(
                    **vars(finished.groups), **self._target.scaling, matrix=self._target.matrix[rows.sampled]
                ),
                ENCODER: features.encoder,
            },
        )

    async def _place_all(self, fits: Fits) -> tuple[np.ndarray, np.ndarray]:
        rows, groups = self._rows, self._finished.groups
        labels, confidence = np.empty(rows.total, np.int32), np.empty(rows.total, np.float32)
        labels[rows.sampled], confidence[rows.sampled] = groups.labels, groups.confidence
        if len(others := np.delete(np.arange(rows.total), rows.sampled)):
            placed = await self._target.in_blocks(others, lambda block: fits.compute(tasks.place_rows, block, groups))
            labels[others], confidence[others] = (
                np.concatenate([b[n] for b in placed]) for n in ("labels", "confidence")
            )
        return labels, confidence

    async def _extend_fit(self, fits: Fits) -> tuple[np.ndarray, np.ndarray]:
        """The nearest fitted rows of each row outside the final fit, and that fit's label for every row."""
        rows, own = self._rows, self._finished.fit.labels
        labels, anchors = np.empty(rows.total, np.int32), np.empty((0, 0), np.int32)
        labels[rows.fitted] = own
        if len(others := np.delete(np.arange(rows.total), rows.fitted)):
            found = await self._target.in_blocks(others, lambda block: fits.compute(tasks.anchor_rows, block))
            anchors = np.concatenate([block["anchors"] for block in found])
            labels[others] = np.concatenate([vote(own[part]) for part in np.array_split(anchors, 100)])
        return anchors, labels

    def _describe(self, labels: np.ndarray, fit_labels: np.ndarray) -> dict[str, Any]:
        features, finished, rows = self._features, self._finished, self._rows
        used = features.origin >= 0
        labels, fit_labels = labels[features.origin[used]], fit_labels[features.origin[used]]
        sample = self._target.matrix[rows.sampled]
        return {
            "script": finished.fit.script,
            "maps": {str(finished.winner.trial_id): finished.fit.key},
            "voters": finished.voters,
            "mapless": finished.mapless,
            "column": None if finished.column is None else features.names[finished.column],
            "rows": {"sampled": len(rows.sampled), "fitted": len(rows.fitted), "distinct": rows.total},
            "sizes": np.bincount(labels + 1).tolist(),
            "fit_groups": count_groups(fit_labels),
            "recurrence": finished.stability.recurrence.tolist(),
            "refit_counts": finished.stability.counts,
            "refit_fit_counts": finished.stability.fit_counts,
            "markers": describing.markers(sample, features.names, finished.groups.labels),
            "classes": features.classes and describing.against_classes(features.classes, used, labels, fit_labels),
        }
