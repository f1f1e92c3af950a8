"""The files and the findings of a finished cluster study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from blindtune.contracts import Outcome
from blindtune.explorer import Grouping, Legend, map_page
from blindtune.features.describing import describe
from blindtune.features.extract import Features
from blindtune.maps.script import FITTED_ROWS
from blindtune.maps.stored import IDS, ROWS, FittedRows, Map, Rows, by_input_row, embedding_table, id_column, map_table
from blindtune.metrics.groups import contingency, count_groups, recovery, vote
from blindtune.modes.cluster.findings import Classes, Drawn, Finalist, Findings, Group, Judgement, Level
from blindtune.modes.cluster.labelling import Labelled, Selection
from blindtune.modes.cluster.predict import MODEL, level_columns
from blindtune.modes.cluster.reproduce import reproduce_script
from blindtune.modes.cluster.tree.growing import Tree
from blindtune.store.folder import ENCODER, FIGURE_DATA

MOST_CLASSES = 1_000
WINNERS_MAP = "winner"


@dataclass(frozen=True)
class Results:
    features: Features
    rows: Selection
    tree: Tree
    labelled: Labelled
    judgement: Judgement
    refined: bool

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """Of the distinct rows. A verdict of none leaves one level, and no group in it."""
        assert self.labelled.model.tree is not None
        if self.judgement.verdict == "none":
            return {"level_1": np.full(self.rows.total, -1, np.int32)}
        return level_columns(self.labelled.model.tree, self.labelled.finest)

    @property
    def level(self) -> int:
        return min(self.tree.level, len(self.levels))

    @property
    def cluster(self) -> np.ndarray:
        return self.levels[f"level_{self.level}"]

    def outcome(self, trial_id: int, finalists: list[Finalist], script: str, fitted: FittedRows) -> Outcome:
        features, tree, labelled = self.features, self.tree, self.labelled
        findings = self._findings(trial_id, finalists, script)
        ids, labels = id_column(features.id_name, features.ids), self._labels()
        placement = Rows(origin=features.origin, fitted=self.rows.sampled, anchors=labelled.anchors)
        drawn = np.union1d(self.rows.sampled, np.flatnonzero(labelled.finest >= count_groups(tree.known.labels))[:500])
        return Outcome(
            trial_id,
            findings,
            summary={
                "verdict": self.judgement.verdict,
                "n_groups": len(findings.groups),
                "margin": self.judgement.copies and self.judgement.copies.margin,
                "p_value": self.judgement.p_value,
                "transfer": findings.transfer,
                "level": self.level,
                "n_levels": len(self.levels),
            },
            winner=finalists[0].model_dump(include={"fresh_score", "fresh_gap"}) if finalists else {},
            tables={
                "labels.csv": labels,
                "labels.parquet": labels,
                "embedding.csv": embedding_table(ids, placement, tree.embedding),
                "map.csv": map_table(features.id_name, features.ids, features.origin, labelled.flat),
                "groups.csv": _groups_table(findings.levels),
                "markers.csv": _markers_table(findings.levels),
                IDS: pa.table(ids),
            },
            values={
                ROWS: placement,
                FIGURE_DATA: Drawn(map=labelled.flat[drawn], labels=self.cluster[drawn]),
                FITTED_ROWS: fitted,
                MODEL: labelled.model,
                ENCODER: features.encoder,
                f"_state/fits/{WINNERS_MAP}.npz": Map(map=tree.embedding),
            },
            texts={
                "reproduce.py": reproduce_script(features.id_name, labelled.settings),
                "map.html": self._page(findings),
            },
        )

    def _page(self, findings: Findings) -> str:
        levels = [
            Grouping(name + " (cluster)" * (own is self.cluster), own, [group.description for group in level.groups])
            for (name, own), level in zip(self.levels.items(), findings.levels, strict=True)
        ]
        confidence = (self.labelled.confidence * (self.cluster >= 0)).round(3)
        return map_page(self.features, self.labelled.flat, Legend(levels, self.level - 1, confidence))

    def _by_row(self, columns: dict[str, np.ndarray]) -> pa.Table:
        ids = id_column(self.features.id_name, self.features.ids, columns)
        return pa.table(ids | {name: by_input_row(self.features.origin, own) for name, own in columns.items()})

    def _labels(self) -> pa.Table:
        columns = {"cluster": self.cluster, "confidence": (self.labelled.confidence * (self.cluster >= 0)).round(3)}
        if self.refined or self.judgement.verdict == "none":
            own, anchors = self.tree.fit_labels, self.labelled.anchors
            columns["fit_cluster"] = fit = np.empty(self.rows.total, np.int32)
            fit[self.rows.sampled] = own
            if len(anchors):
                fit[self.rows.others] = np.concatenate(
                    [vote(own[part]) for part in np.array_split(anchors, 1 + len(anchors) // 10_000)]
                )
        return self._by_row(columns | self.levels)

    def _findings(self, trial_id: int, finalists: list[Finalist], script: str) -> Findings:
        used, found = self.features.origin[self.features.origin >= 0], self.judgement.verdict != "none"
        return Findings(
            judgement=self.judgement,
            levels=[self._level(depth, labels, used) for depth, labels in enumerate(self.levels.values())],
            level=self.level,
            noise_rows=np.sum(self.cluster[used] < 0),
            finalists=finalists,
            transfer=self.tree.transfer if found else None,
            refit_counts=[count_groups(own) for own in self.tree.refits],
            rare_groups=len(self.labelled.rare_p_values),
            classes=self._against_classes(self.cluster[used]),
            sampled_rows=len(self.rows.sampled),
            distinct_rows=self.rows.total,
            columns=self.features.names[:50],
            n_columns=len(self.features.names),
            script=script,
            maps={str(trial_id): WINNERS_MAP},
        )

    def _level(self, depth: int, labels: np.ndarray, used: np.ndarray) -> Level:
        tier, rare = self.tree.tiers[depth], self.labelled.rare_p_values
        above = len(self.tree.tiers[depth - 1].parents)
        parents = [*tier.parents, *(above + number if depth else None for number in range(len(rare)))]
        facts = zip(parents, [*tier.p_values, *rare], [*tier.recurrence, *[None] * len(rare)], strict=True)
        groups = [
            Group(parent=parent, size=size, p_value=p_value, recurrence=recurrence, description=description)
            for (parent, p_value, recurrence), size, description in zip(
                facts, np.bincount(labels[used] + 1)[1:], describe(self.features, labels), strict=False
            )
        ]
        classes = self._against_classes(labels[used])
        return Level(groups=groups, trial_id=tier.trial_id, recovery=classes.recovery if classes else None)

    @cached_property
    def _classes(self) -> tuple[Sequence[str], np.ndarray]:
        """Their names, and a code for each used input row: -1 where it has none."""
        import pandas as pd

        texts = pd.Series(self.features.classes or [""] * len(self.features.origin))[self.features.origin >= 0]
        codes, names = pd.factorize(texts.mask(texts == ""), sort=True)
        return names.tolist(), codes

    def _against_classes(self, labels: np.ndarray) -> Classes | None:
        names, codes = self._classes
        if not 2 <= len(names) <= MOST_CLASSES:
            return None
        labels, codes = labels[codes >= 0], codes[codes >= 0]
        return Classes(
            names=list(names), counts=contingency(labels, codes)[:, 1:].tolist(), recovery=recovery(labels, codes)
        )


def _groups_table(levels: Sequence[Level]) -> pa.Table:
    names = ("level", "group", "parent", "size", "p_value", "recurrence", "name")
    rows = [
        (level, number, own.parent, own.size, _rounded(own.p_value), _rounded(own.recurrence), own.description.name)
        for level, tier in enumerate(levels, 1)
        for number, own in enumerate(tier.groups)
    ]
    return _table(names, rows)


def _markers_table(levels: Sequence[Level]) -> pa.Table:
    rows = [
        (level, number, rank, marker.feature, marker.effect)
        for level, tier in enumerate(levels, 1)
        for number, own in enumerate(tier.groups)
        for rank, marker in enumerate(own.description.markers, 1)
    ]
    return _table(("level", "group", "rank", "feature", "effect"), rows)


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")


def _table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> pa.Table:
    return pa.table({name: [row[index] for row in rows] for index, name in enumerate(names)})
