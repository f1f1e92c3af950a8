"""The files and the findings of a finished cluster study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.contracts import Outcome
from blindtune.explorer import Grouping, Legend, map_page
from blindtune.features.describing import Description, describe
from blindtune.features.followed import followed_columns
from blindtune.features.influence import influences
from blindtune.maps.corrections import Comparison
from blindtune.maps.placing import extend_map
from blindtune.maps.script import FITTED_ROWS, hdbscan_script, umap_script
from blindtune.maps.stored import IDS, ROWS, FittedRows, Map, Rows, by_input_row, embedding_table, id_column, map_table
from blindtune.metrics.batches import mixing, mixing_by_group
from blindtune.metrics.groups import contingency, majority, recovery, vote
from blindtune.models.hdbscan import scaled_sizes
from blindtune.modes.cluster.answer import Answer, Dataset
from blindtune.modes.cluster.applying import result_columns
from blindtune.modes.cluster.edits import Edit
from blindtune.modes.cluster.evidence import Evidence
from blindtune.modes.cluster.findings import Classes, Drawn, Finalist, Findings, Group, HintReview, Judgement, Level
from blindtune.modes.cluster.maps import Maps
from blindtune.modes.cluster.model import MODEL, ClusterModel
from blindtune.modes.cluster.report.headline import headline
from blindtune.modes.cluster.reproduce import reproduce_script
from blindtune.modes.cluster.validation.separation import deciding_splits
from blindtune.new_rows.baseline import BASELINE, Baseline
from blindtune.new_rows.rules import Rules, find_rules
from blindtune.reporting.group_summary import summarise_groups
from blindtune.reporting.results import edits_text
from blindtune.store.folder import ENCODER, FIGURE_DATA

MOST_CLASSES = 1_000
WINNERS_MAP = "winner"
RULE_COLUMNS = ("rule", "rule_precision", "rule_recall")
SPLIT_COLUMNS = ("level", "group", "other", "rows", "statistic", "p_raw", "p_value", "preparation")


@dataclass(frozen=True)
class Results:
    data: Dataset
    answer: Answer
    evidence: Evidence
    maps: Maps
    judgement: Judgement
    hints: HintReview | None
    corrections: Comparison | None
    edits: Sequence[Edit]
    study_name: str

    def outcome(self, finalists: list[Finalist], preparations: list[str], widest: int, estimator: Any) -> Outcome:
        features, sampled, maps = self.data.features, self.data.sampled, self.maps
        findings, cluster = self._findings(finalists, preparations, widest), self._levels[self._model.level]
        ids, labels, flat = id_column(features.id_name, features.ids), self._labels(), self._flat_map()
        drawn, descriptions = self.answer.parts[0].rows, self._descriptions[self._model.level]
        summary = summarise_groups(features, cluster, descriptions) if descriptions else None
        is_winner = finalists and finalists[0].trial_id == self.answer.fit.trial.trial_id
        return Outcome(
            self.answer.fit.trial.trial_id,
            findings,
            summary={
                "verdict": self.judgement.verdict,
                "n_groups": len(findings.groups),
                "margin": self.judgement.copies and self.judgement.copies.margin,
                "p_value": self.judgement.p_value,
                "transfer": findings.transfer,
                "level": findings.level,
                "n_levels": len(findings.levels),
            },
            winner=finalists[0].model_dump(include={"fresh_score", "fresh_gap"}) if is_winner else {},
            tables={
                "labels.csv": labels,
                "labels.parquet": labels,
                "embedding.csv": partial(embedding_table, ids, self._placement, maps.clustered),
                "map.csv": map_table(features.id_name, features.ids, features.origin, flat),
                "groups.csv": _groups_table(findings.levels, bool(features.batches)),
                "markers.csv": _markers_table(findings.levels),
                "splits.csv": _table(
                    SPLIT_COLUMNS, [[getattr(s, name) for name in SPLIT_COLUMNS] for s in findings.splits]
                ),
                IDS: pa.table(ids),
            }
            | ({"hints_review.csv": self._hints_table(self.hints)} if self.hints else {}),
            values={
                ROWS: self._placement,
                FIGURE_DATA: Drawn(map=flat[drawn], labels=cluster[drawn], summary=summary),
                FITTED_ROWS: FittedRows(X=maps.prepared, rows=features.first_rows[sampled]),
                MODEL: self._model.model_copy(update={"names": [group.name for group in descriptions]}),
                ENCODER: features.encoder,
                BASELINE: partial(Baseline.of, features, cluster),
                f"_state/fits/{WINNERS_MAP}.npz": Map(map=maps.clustered),
            },
            texts={
                "reproduce.py": reproduce_script(self.data, self.answer, estimator),
                "map.html": partial(map_page, features, flat, self._legend(findings), self.study_name),
                **({"rules.sql": self._rules.sql} if self._rules and self._rules.sql else {}),
                **({"edits.toml": self._edits_text} if self.edits else {}),
            },
        )

    @cached_property
    def _is_blank(self) -> bool:
        """Where there are no groups, no row gets one, unless a person has asked for cuts."""
        return self.judgement.verdict == "none" and not (self.data.settings.groups or self.hints or self.edits)

    @cached_property
    def _model(self) -> ClusterModel:
        model = self.evidence.model
        return (
            model.model_copy(update={"tree": np.full_like(model.tree[:1], -1), "level": 0}) if self._is_blank else model
        )

    @cached_property
    def _levels(self) -> np.ndarray:
        """Of the distinct rows."""
        return self._model.tree[:, self.evidence.placed.leaves]

    @cached_property
    def _parents(self) -> list[list[int | None]]:
        tree = self._model.tree
        below = [majority(finer, coarser)[:-1].tolist() for coarser, finer in pairwise(tree)]
        return [[None] * (tree[0].max() + 1), *below]

    @cached_property
    def _descriptions(self) -> list[list[Description]]:
        tree, features = self.answer.tree, self.data.features
        batches = features.batches.codes if features.batches else None
        return [
            [
                description.model_copy(update={"name": tree.name(group, depth, description.name)})
                for group, description in enumerate(describe(features, labels, parents, batches))
            ]
            for depth, (labels, parents) in enumerate(zip(self._levels, self._parents, strict=True))
        ]

    @cached_property
    def _rules(self) -> Rules | None:
        return find_rules(self.data.features, self._levels[self._model.level])

    @cached_property
    def _placement(self) -> Rows:
        anchors = self.answer.isolated.nearest_sampled[
            np.delete(self.evidence.placed.anchors, self.data.sampled, axis=0)
        ]
        return Rows(origin=self.data.features.origin, fitted=self.data.sampled, anchors=anchors.astype(np.int32))

    @cached_property
    def _edits_text(self) -> str:
        return edits_text([edit.model_dump(exclude_none=True) for edit in self.edits])

    def _flat_map(self) -> np.ndarray:
        order = np.argsort(self.maps.flat_rows)
        rows, points = self.maps.flat_rows[order], self.maps.flat[order]
        anchors = self.answer.parts[0].rows[np.delete(self.evidence.placed.anchors, rows, axis=0)]
        return extend_map(points, rows, np.searchsorted(rows, anchors))

    def _labels(self) -> pa.Table:
        features, names = self.data.features, [group.name for group in self._descriptions[self._model.level]]
        columns = list(result_columns(self._model, self.evidence.placed, names, features.origin).items())
        if self.data.settings.refine or self._is_blank:
            raw, anchors = np.empty(len(features.matrix), np.int32), self._placement.anchors
            raw[self.data.sampled] = self.maps.raw_labels
            if len(anchors):
                parts = np.array_split(anchors, 1 + len(anchors) // 10_000)
                raw[np.delete(np.arange(len(raw)), self.data.sampled)] = np.concatenate(
                    [vote(self.maps.raw_labels[part]) for part in parts]
                )
            columns.insert(2, ("fit_cluster", by_input_row(features.origin, raw)))
        return pa.table(id_column(features.id_name, features.ids, dict(columns)) | dict(columns))

    def _hints_table(self, review: HintReview) -> pa.Table:
        features, rows = self.data.features, [*review.doubtful, *review.to_ask]
        groups, names = self._levels[self._model.level][features.origin[rows]], self._descriptions[self._model.level]
        columns = {
            "row": rows,
            "advice": ["check this hint"] * len(review.doubtful) + ["give this row a hint"] * len(review.to_ask),
            "hint": [(features.hints or {}).get(row, "") for row in rows],
            "cluster": groups,
            "cluster_name": [names[group].name if group >= 0 else "" for group in groups],
        }
        has_id = features.encoder.data.id or features.table.index
        return pa.table((id_column(features.id_name, features.ids.take(rows), columns) if has_id else {}) | columns)

    def _legend(self, findings: Findings) -> Legend:
        alpha, levels = self.data.settings.alpha, []
        for depth, level in enumerate(findings.levels):
            p_values = [group.p_value for group in level.groups]
            separated = [None if p_value is None else p_value <= alpha for p_value in p_values]
            title = f"level_{depth + 1}" + " (cluster)" * (depth == self._model.level)
            levels.append(Grouping(title, self._levels[depth], self._descriptions[depth], separated, p_values))
        confidence = (self.evidence.placed.confidence * (self._levels[self._model.level] >= 0)).round(3)
        return Legend(levels, self._model.level, confidence, headline(findings, self.data.settings), self._edits_text)

    def _findings(self, finalists: list[Finalist], preparations: list[str], widest: int) -> Findings:
        features, recipe, stability = self.data.features, self.answer.fit.recipe, self.evidence.stability
        used = features.origin[features.origin >= 0]
        cluster, script = self._levels[self._model.level][used], ""
        if recipe.clusterer == "hdbscan":
            sizes = scaled_sizes(recipe.arguments, len(self.data.sampled) / recipe.table_rows)
            script = umap_script(recipe.umap, self.maps.seed, widest, "hdbscan") + hdbscan_script(sizes)
        return Findings(
            judgement=self.judgement,
            levels=[self._level(depth, labels[used]) for depth, labels in enumerate(self._levels)],
            level=self._model.level + 1,
            noise_rows=np.sum(cluster < 0),
            splits=self.evidence.splits,
            finalists=finalists,
            transfer=None if self._is_blank else stability.transfer,
            refit_counts=stability.counts,
            isolated_groups=len(self.answer.isolated.groups),
            classes=self._against_classes(cluster),
            hints=self.hints,
            corrections=self.corrections,
            batch_mixing=None if self._batches is None else mixing(cluster, self._batches),
            influences=influences(features, self._levels[self._model.level], self.data.sampled, recipe.preparation),
            followed=followed_columns(features, self._levels[self._model.level]),
            edits=list(map(str, self.edits)),
            rules_agreement=self._rules.agreement if self._rules else None,
            sampled_rows=len(self.data.sampled),
            distinct_rows=len(features.matrix),
            unsearched_rows=len(self.data.pooled) - len(self.data.sampled),
            input_rows=len(features.origin),
            features=features.used,
            preparations=preparations,
            script=script,
            maps={str(self.answer.fit.trial.trial_id): WINNERS_MAP},
        )

    def _level(self, depth: int, labels: np.ndarray) -> Level:
        """`labels` are of the used input rows. Typical texts are the content of rows, and only map.html gets them."""
        splits, sizes = deciding_splits(self.evidence.splits, self._model.tree, depth), np.bincount(labels + 1)[1:]
        mixings = [None] * len(sizes) if self._batches is None else mixing_by_group(labels, self._batches).tolist()
        groups = [
            Group(
                parent=self._parents[depth][number],
                size=sizes[number],
                batch_mixing=mixings[number],
                p_value=splits[number].p_value if number in splits else None,
                tested_against=splits[number].opposite(depth + 1, number) if number in splits else None,
                recurrence=self.evidence.recurrences[depth].get(number),
                description=description.model_copy(update={"examples": []}),
                rule=self._rules.short.get(number) if self._rules and depth == self._model.level else None,
            )
            for number, description in enumerate(self._descriptions[depth])
        ]
        classes, fit = (
            self._against_classes(labels),
            self.answer.fit if self._is_blank else self.answer.parts[0].fits[depth],
        )
        return Level(groups=groups, trial_id=fit.trial.trial_id, recovery=classes.recovery if classes else None)

    @cached_property
    def _batches(self) -> np.ndarray | None:
        """Of the used input rows."""
        features = self.data.features
        return features.batches.codes[features.origin >= 0] if features.batches else None

    @cached_property
    def _classes(self) -> tuple[Sequence[str], np.ndarray]:
        """Their names, and a code for each used input row: -1 where it has none."""
        import pandas as pd

        features = self.data.features
        texts = pd.Series(features.classes or [""] * len(features.origin))[features.origin >= 0]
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


def _groups_table(levels: Sequence[Level], has_batches: bool) -> pa.Table:
    rows = [
        (
            depth,
            number,
            group.parent,
            group.size,
            *map(_rounded, (group.p_value, group.recurrence)),
            group.description.name,
            *((group.rule.condition, group.rule.precision, group.rule.recall) if group.rule else [None] * 3),
            _rounded(group.batch_mixing),
        )
        for depth, level in enumerate(levels, 1)
        for number, group in level.numbered.items()
    ]
    names = ("level", "group", "parent", "size", "p_value", "recurrence", "name", *RULE_COLUMNS, "batch_mixing")
    return _table(names if has_batches else names[:-1], rows)


def _markers_table(levels: Sequence[Level]) -> pa.Table:
    rows = [
        (depth, number, rank, marker.feature, marker.effect)
        for depth, level in enumerate(levels, 1)
        for number, group in level.numbered.items()
        for rank, marker in enumerate(group.description.markers, 1)
    ]
    return _table(("level", "group", "rank", "feature", "effect"), rows)


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")


def _table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> pa.Table:
    return pa.table({name: [row[index] for row in rows] for index, name in enumerate(names)})
