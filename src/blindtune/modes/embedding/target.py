"""The embedding target: seeded repeats of one map, judged on three objectives."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from blindtune.config.loader import Config
from blindtune.contracts import Fits, Given, Outcome, Searched, Session, all_in_order
from blindtune.errors import InputError
from blindtune.explorer import map_page
from blindtune.features.batches import METHODS
from blindtune.maps.corrections import correction_in
from blindtune.maps.placing import extend_map
from blindtune.maps.script import FITTED_ROWS, umap_script
from blindtune.maps.settings import CORRECTION, UMAP_SETTINGS, pick
from blindtune.maps.stored import IDS, ROWS, FittedRows, Rows, embedding_table, id_column, map_table
from blindtune.maps.target import MapTarget, blocks
from blindtune.model import Json, Measurement, Params
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.modes.embedding import tasks
from blindtune.modes.embedding.findings import Drawn, Findings
from blindtune.modes.embedding.scoring import (
    DEFAULT_WEIGHTS,
    Judge,
    class_codes,
    multi_objective,
    normalised,
)
from blindtune.modes.embedding.spec import Embedding
from blindtune.objective import Objective
from blindtune.reporting.drawing import flat
from blindtune.seeds import derive_seed
from blindtune.space import Parameter, Space
from blindtune.store.folder import FIGURE_DATA

RISING = ("multi_objective", *DEFAULT_WEIGHTS, "trustworthiness", "continuity", "silhouette", "n_clusters")
GRID = {
    "n_neighbors": Parameter(type="categorical", choices=[5, 15, 50, 100]),
    "min_dist": Parameter(type="categorical", choices=[0.0, 0.1, 0.5]),
}
RANGES = {
    "n_neighbors": Parameter(type="int", low=2, high=200, log=True),
    "min_dist": Parameter(type="float", low=0, high=1),
}


class EmbeddingTarget(MapTarget):
    def __init__(self, config: Config, folder: Path, given: Given) -> None:
        super().__init__(config, given)
        self._own = own = config.section(Embedding)
        self._fitted = self.sample(own.sample_rows)
        rows, total = len(self._fitted), len(self.features.matrix)
        self.set_space(config.space or self._default_space(), UMAP_SETTINGS, rows, {"n_epochs": own.epochs})
        self._set_objective()
        self.fits_per_trial = config.folds.n_splits if "stability" in self._wanted else 1

        neighbours = min(own.neighborhood_size, (rows - 1) // 2)
        if neighbours < own.neighborhood_size:
            self.notes.append(f"Narrowed neighborhood_size to {neighbours}: it must be under half of the rows.")
        if rows < total:
            self.notes.append(
                f"Maps are fitted on a sample of {rows:,} of the {total:,} distinct rows (embedding.sample_rows); "
                "the others are placed among their nearest fitted rows."
            )
        if rows > own.metric_rows:
            self.notes.append(f"Metrics are means over a sample of {own.metric_rows:,} rows (embedding.metric_rows).")
        self._preparations, self._judges, classes = {}, {}, self._classes()
        for method, features in self.corrected.items():
            sample = features.matrix[self._fitted]
            self._preparations[method] = preparation = fit_preparation(self.preparation, sample, features.n_measures)
            matrix = prepared(preparation, sample)
            self._judges[method] = Judge(matrix, self.metric, neighbours, own.metric_rows, config.seed, classes)
        self.context = tasks.Context(self._judges, self.widest)

    def _default_space(self) -> Space:
        run = self.config.run
        if run.optimize.sampler != "walk":
            return Space(GRID if run.optimize.sampler == "grid" else RANGES, "the default space")
        named = [name for name in (*run.walk.axes, *run.walk.start) if name in UMAP_SETTINGS]
        for name in set(named) & run.walk.axes.keys() - RANGES.keys():
            if UMAP_SETTINGS[name].valid.is_range and run.walk.axes[name].step is None:
                raise self.config.error(f"walk.axes.{name}", "this axis needs a step. Add one.")
        return Space(
            RANGES | {name: RANGES.get(name, UMAP_SETTINGS[name].valid) for name in named},
            "the default space",
        )

    def _set_objective(self) -> None:
        config, criterion = self.config, self._own.criterion
        if config.objective and criterion != "multi_objective":
            raise config.error("embedding.criterion", "it cannot stand beside an objective file. Remove one.")
        weights: dict[str, float] = DEFAULT_WEIGHTS if criterion == "multi_objective" else {criterion: 1.0}
        objective = config.objective_or(Objective(weights=weights, combine="geometric"))
        own_weights = objective.weights.keys() <= DEFAULT_WEIGHTS.keys() and min(objective.weights.values()) >= 0
        if own_weights and "combine" not in objective.model_fields_set:
            objective = objective.model_copy(update={"combine": "geometric"})
        self.objective = objective
        self._weights = normalised(objective.weights if own_weights else DEFAULT_WEIGHTS)
        self.directions = dict.fromkeys(RISING, 1)
        self.directions |= {"n_groups": 1, "noise_fraction": -1} if self._own.cluster_during_search else {}
        objective.check_metrics(self.directions, config.objective_source)
        needed = set(objective.needs(self.directions))
        parts = {name for name, weight in self._weights.items() if weight}
        self._wanted = sorted(needed | parts if "multi_objective" in needed else needed)
        self.directions |= objective.directions
        if "stability" in self._wanted and config.folds.mode == "none":
            raise InputError(f'{config.folds_source}: folds.mode: stability needs mode = "repeats".')

    @property
    def front_metrics(self) -> list[str]:
        names = [list(self._weights) if name == "multi_objective" else [name] for name in self.objective.directions]
        return list(dict.fromkeys(name for group in names for name in group))

    def _classes(self) -> np.ndarray | None:
        if not self._own.use_labels:
            return None
        if self.features.classes is None:
            raise self.config.error("embedding.use_labels", "there is no label column. Set data.label.")
        codes = self._class_codes()
        if len(np.unique(codes[codes >= 0])) < 2:
            raise self.config.error("embedding.use_labels", "the label column needs two classes or more.")
        self.notes.append("cluster_structure is measured on your labels, so the search has seen them.")
        return codes

    def _class_codes(self) -> np.ndarray:
        return class_codes(self.features.classes or [])[self.features.first_rows[self._fitted]]

    def _seed(self, repeat: int) -> int:
        return derive_seed(self.config.seed, "repeat", repeat)

    def _settings(self, params: Params) -> Params:
        return self.umap_settings(params) | pick(params, CORRECTION)

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        settings, repeats = self._settings(params), range(self.fits_per_trial)
        fitted = await all_in_order(fits.fit(tasks.fit_repeat, settings, self._seed(n)) for n in repeats)
        embeddings = [result.map for result in fitted]
        measured = await fits.compute(tasks.measure_maps, embeddings, self._wanted, correction_in(params))
        metrics = dict(measured.metrics)
        if self._own.cluster_during_search:
            metrics |= (await fits.compute(tasks.cluster_map, embeddings[0], self._own.min_cluster_size)).metrics
        extra: Json = {"stability_repeats": len(embeddings)}
        if all(name in metrics for name, weight in self._weights.items() if weight):
            metrics["multi_objective"] = multi_objective(metrics, self._weights)
            extra["objective_weights"] = self._weights
        if "cluster_structure" in metrics:
            extra["cluster_source"] = "labels" if self._own.use_labels else "kmeans"
        extra["_held"] = {name: value for name, value in settings.items() if name not in params}
        extra["_map"] = fits.key(tasks.fit_repeat, settings, self._seed(0))
        return Measurement(self.objective.score(metrics), metrics, extra=extra)

    async def conclude(self, session: Session, search: Searched) -> Outcome:
        leaders = {correction_in(trial.params): trial for trial in reversed(self.objective.ranked(search.trials))}
        corrections = self.compare_corrections({method: leaders[method] for method in METHODS if method in leaders})
        method = corrections.chosen if corrections else "none"
        best, features, preparation = leaders[method], self.corrected[method], self._preparations[method]
        embedding = (await session.fits.fit(tasks.fit_repeat, self._settings(best.params), self._seed(0))).map
        others, anchors = np.delete(np.arange(len(features.matrix)), self._fitted), np.empty((0, 0), int)
        if len(others):
            session.begin("placing the other rows")
            parts = (prepared(preparation, features.matrix[own]) for own in blocks(others, features.matrix))
            placed = await all_in_order(session.fits.compute(tasks.find_anchors, rows, method) for rows in parts)
            anchors = np.concatenate([block.anchors for block in placed])
        rows = Rows(origin=features.origin, fitted=self._fitted, anchors=anchors)
        ids = id_column(features.id_name, features.ids)
        drawn = Drawn(classes=self._class_codes() if features.classes else None)
        points = extend_map(flat(embedding), self._fitted, anchors)
        title = self.config.run.optimize.study_name or Path(features.table.source).name
        return Outcome(
            best.trial_id,
            Findings(
                script=umap_script(self.umap_settings(best.params), self._seed(0), self.widest), corrections=corrections
            ),
            tables={
                "embedding.csv": partial(embedding_table, ids, rows, embedding),
                "map.csv": map_table(features.id_name, features.ids, features.origin, points),
                IDS: pa.table(ids),
            },
            texts={"map.html": partial(map_page, features, points, title=title)},
            values={
                ROWS: rows,
                FIGURE_DATA: drawn,
                FITTED_ROWS: FittedRows(X=self._judges[method].matrix, rows=self.features.first_rows[self._fitted]),
            },
        )
