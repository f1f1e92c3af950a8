"""A study folder, opened for reading."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from blindtune.api import stored_results
from blindtune.config.mode import mode_named
from blindtune.contracts import Progress
from blindtune.errors import InputError, suggest
from blindtune.metrics.front import pareto_front
from blindtune.model import Json, Trial
from blindtune.reporting import results
from blindtune.store.folder import ENCODER, GIVEN_INDEX, StudyFolder
from blindtune.store.record import Record

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from blindtune.new_rows.drift import Drift


@dataclass(eq=False)
class Study:
    path: Path
    record: Record

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}, {self.summary})"

    def _repr_html_(self) -> str:
        from blindtune.reporting.document import Block, Grid, Lead, fragment

        lead, *rest = self.answer()
        blocks: list[Block] = [Lead(lead), *rest]
        if self.record.status == "complete" and self.summary.get("n_groups") and "groups.csv" in self.record.files:
            groups = self.groups().query(f"level == {self.summary['level']}")[["group", "size", "name"]]
            blocks.append(Grid(list(groups), groups.to_numpy().tolist()))
        return fragment(blocks, {})

    @property
    def trials(self) -> list[Trial]:
        return self.record.trials

    @property
    def winner(self) -> Trial | None:
        return self.record.best

    @property
    def summary(self) -> Json:
        """What summary.json holds."""
        return results.summary(self.record)

    def answer(self) -> list[str]:
        """The lines with which the report opens."""
        from blindtune.reporting.report import answer

        return answer(self.record, StudyFolder(self.path))

    def trial(self, trial_id: int) -> Trial:
        for trial in self.trials:
            if trial.trial_id == trial_id and trial.status == "ok":
                return trial
        raise InputError(f"{self.path} has no finished trial {trial_id}. `blindtune pareto` lists the front.")

    def directions(self, metrics: Sequence[str] | None = None) -> dict[str, int]:
        """+1 or -1 for each metric. `name:max` or `name:min` sets one outright."""
        present = {name for trial in self.trials for name in trial.metrics}
        known, directions = self.record.directions, {}
        for entry in metrics or self.record.front_metrics:
            name, _, way = entry.rpartition(":") if entry.endswith((":max", ":min")) else (entry, "", "")
            if metrics and present and name not in present:
                raise InputError(f"--metrics: this study has no metric {name!r}. {suggest(name, present)}")
            sign = {"max": 1, "min": -1}.get(way) or known.get(name) or known.get(name.removeprefix("full_"))
            if sign is None:
                raise InputError(
                    f"--metrics: {name} has no weight to give it a direction. Write {name}:max or {name}:min."
                )
            directions[name] = sign
        return directions

    def front(self, metrics: Sequence[str] | None = None) -> list[Trial]:
        """The non-dominated trials on the given metrics, or on the objective's."""
        return pareto_front(self.trials, self.directions(metrics))

    def overrides(self, trial_id: int) -> str:
        """A trial's settings as TOML."""
        return results.overrides(self.trial(trial_id))

    def labels(self) -> "pd.DataFrame":
        """What labels.csv holds, with the ids exact."""
        return self._by_row(self._labels())

    def groups(self) -> "pd.DataFrame":
        """What groups.csv holds."""
        return self._csv("groups.csv", "name").to_pandas()

    def markers(self) -> "pd.DataFrame":
        """What markers.csv holds."""
        return self._csv("markers.csv", "feature").to_pandas()

    def map(self) -> "pd.DataFrame":
        """What map.csv holds: the 2-D map that is drawn."""
        return self._by_row(self._map())

    def embedding(self, trial_id: int | None = None) -> "pd.DataFrame":
        """The winner's map, or in embedding mode that of any trial."""
        return self._by_row(self.embedding_table(trial_id))

    def embedding_table(self, trial_id: int | None = None) -> Any:
        from blindtune.maps.stored import IDS, stored_embedding

        self._require_finished("cluster", "embedding")
        StudyFolder(self.path).require_intact(self.record, IDS)
        trial = self.trial(self.record.best_trial_id or 0 if trial_id is None else trial_id)
        return stored_embedding(StudyFolder(self.path), self.record, trial)

    def apply(self, table: Any, settings: Json | None = None, say: Callable[[str], None] = warnings.warn) -> Any:
        """Place new rows into a cluster study's groups. A file gives an Arrow table; rows in memory, a DataFrame.

        `say` hears of categories that the study did not have, and of a verdict that was unclear.
        """
        return self._apply(table, settings, say)[0]

    def apply_with_drift(
        self, table: Any, settings: Json | None = None, say: Callable[[str], None] = warnings.warn
    ) -> "tuple[Any, Drift | None]":
        """What `apply` gives, and how the table differs from the study's; None if an earlier release made the study."""
        placed, measure_drift = self._apply(table, settings, say)
        return placed, measure_drift and measure_drift()

    def revise(
        self,
        *,
        level: int | None = None,
        trial: int | None = None,
        merge: Sequence[int] | Sequence[Sequence[int]] | None = None,
        split: int | None = None,
        name: Mapping[int, str] | None = None,
        undo: bool = False,
        from_file: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> "Study":
        """Change a cluster study's groups, and write all its files again. This object then shows the new state.

        Numbers are those that the study shows now. Several changes at once are made in the order `trial`, `level`,
        `merge`, `split`, `name`. `undo` takes back the last one, and `from_file` puts those of an edits.toml in the
        place of all.
        """
        from blindtune.api.revising import new_edits, revise

        self._require_finished("cluster")
        edits = new_edits(level, trial, merge, split, name)
        self.record = revise(self.path, edits, undo, Path(from_file) if from_file else None, progress or Progress())
        return self

    def annotate(self, adata: Any, key: str = "blindtune") -> None:
        """Put the levels, the confidence and the map into an AnnData, whose `obs_names` are the study's ids."""
        from blindtune.api.handing import annotate, matched

        results = self._results().to_pandas()
        index = self._index()  # the obs_names of an AnnData in memory, whatever its data.id
        names = index if index is not None and index.inferred_type == "string" else results.iloc[:, 0]
        annotate(adata, matched(results.iloc[:, 1:].set_axis(names), adata.obs_names), key)

    def export(self, to: str | os.PathLike[str]) -> None:
        """Write a copy of the input with the results added, to a new .csv, .parquet or .h5ad file."""
        from blindtune.api.exporting import export

        export(StudyFolder(self.path), self.record, self._results(), Path(to))

    def pipeline(self, columns: Sequence[str] = (), seed: int = 0) -> Any:
        """The winner as a scikit-learn pipeline. It takes a table of numbers with these columns, or else `features`."""
        self._require_finished("cluster")
        maker = resolve_name(mode_named(self.record.mode).pipeline or "")
        return maker(StudyFolder(self.path), self.record, list(columns), seed)

    def features(self, table: Any) -> "np.ndarray":
        """The numbers that the study makes of these rows, such as the vectors of texts; NaN where it cannot."""
        from blindtune.features.encoder import Encoder

        self._require_finished("cluster")
        if (encoder := StudyFolder(self.path).load_value(ENCODER, Encoder)) is None:
            raise InputError(f"{self.path} does not hold how its columns were read. Run the study anew.")
        return encoder.encode(encoder.open(table))

    def model_input(self, table: Any) -> tuple["pd.DataFrame", "np.ndarray"]:
        """For reproduce.py: the rows' ids, and their `features` followed by those of any split groups of cells."""
        self._require_finished("cluster")
        ids, matrix = resolve_name(mode_named(self.record.mode).reader or "")(
            StudyFolder(self.path), self.record, table
        )
        return ids.to_pandas(integer_object_nulls=True), matrix

    def bertopic_models(self, seed: int = 0) -> dict[str, Any]:
        """For `BERTopic(**study.bertopic_models())`, which must be fitted on the study's own kind of vectors."""
        pipeline = self.pipeline(seed=seed)
        return {"umap_model": pipeline[:-1], "hdbscan_model": pipeline[-1]}

    def write_report(self, say: Callable[[str], None] = warnings.warn) -> None:
        """Write an unfinished study's report, or whichever of a finished one's files are missing or damaged."""
        from blindtune.api.mending import mend
        from blindtune.reporting.publishing import publish_again

        folder = StudyFolder(self.path)
        record = folder.require()
        record = mend(folder, record, say) if record.status == "complete" else publish_again(folder, {}, say)
        folder.require_intact(record, *(name for name in record.files if not name.endswith(".npz")))

    def export_optuna(self, database: str | os.PathLike[str]) -> None:
        """Write the trials to a new SQLite file that optuna-dashboard opens."""
        from blindtune.reporting.optuna_export import export

        export(self.record, Path(database))

    @property
    def _has_id(self) -> bool:
        return bool(self.record.settings["data"].get("id"))

    def _apply(self, table: Any, settings: Json | None, say: Callable[[str], None]) -> tuple[Any, Any]:
        from blindtune.api.handing import indexed
        from blindtune.tables.keeping import pandas_index

        predictor = mode_named(self.record.mode).predictor
        if predictor is None:
            raise InputError(f"{self.path} is a study in {self.record.mode} mode, which cannot place new rows.")
        self._require_finished(self.record.mode)
        placed, measure_drift = resolve_name(predictor)(StudyFolder(self.path), self.record, table, settings or {}, say)
        if not isinstance(table, str | os.PathLike):
            placed = indexed(placed.to_pandas(), pandas_index(table), self._has_id)
        return placed, measure_drift

    def _index(self) -> "pd.Index | None":
        from blindtune.tables.keeping import load_index

        return load_index(self.path / GIVEN_INDEX)

    def _by_row(self, table: "pa.Table") -> "pd.DataFrame":
        from blindtune.api.handing import indexed

        return indexed(table.to_pandas(), self._index(), self._has_id)

    def _labels(self) -> "pa.Table":
        self._require_finished("cluster")
        return stored_results.labels(StudyFolder(self.path), self.record)

    def _csv(self, name: str, text_column: str) -> "pa.Table":
        self._require_finished("cluster")
        return stored_results.described(StudyFolder(self.path), self.record, name, text_column)

    def _map(self) -> "pa.Table":
        self._require_finished("cluster", "embedding")
        return stored_results.drawn_map(StudyFolder(self.path), self.record)

    def _results(self) -> "pa.Table":
        """The ids, the groups if there are any, and the map."""
        points = self._map()
        table = self._labels() if "labels.parquet" in self.record.files else points.select([0])
        table = table.select([name for name in table.column_names if name != "fit_cluster"])
        return table.append_column("map_x", points["x"]).append_column("map_y", points["y"])

    def _require_finished(self, *modes: str) -> None:
        if self.record.mode not in modes:
            raise InputError(
                f"{self.path} is a study in {self.record.mode} mode; this needs {' or '.join(modes)} mode."
            )
        if self.record.status != "complete" or self.winner is None:
            raise InputError(f"{self.path} has no final result yet. Finish it with `blindtune resume`.")


def open_study(folder: str | os.PathLike[str]) -> Study:
    """Open a finished, partial or running study."""
    return Study(Path(folder), StudyFolder(Path(folder)).require())
