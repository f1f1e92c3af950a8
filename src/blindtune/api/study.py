"""A study folder, opened for reading."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from blindtune.config.mode import mode_named
from blindtune.errors import InputError, suggest
from blindtune.metrics.front import pareto_front
from blindtune.model import Json, Trial
from blindtune.reporting import results
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Study:
    path: Path
    record: Record

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r}, {self.summary})"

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
        import pandas as pd

        self._require_finished("cluster")
        StudyFolder(self.path).require_intact(self.record, "labels.parquet")
        return pd.read_parquet(self.path / "labels.parquet")

    def embedding(self, trial_id: int | None = None) -> "pd.DataFrame":
        """The winner's map, or in embedding mode that of any trial."""
        return self.embedding_table(trial_id).to_pandas()

    def embedding_table(self, trial_id: int | None = None) -> Any:
        from blindtune.maps.stored import IDS, stored_embedding

        self._require_finished("cluster", "embedding")
        StudyFolder(self.path).require_intact(self.record, IDS)
        trial = self.trial(self.record.best_trial_id or 0 if trial_id is None else trial_id)
        return stored_embedding(StudyFolder(self.path), self.record, trial)

    def apply(self, table: str | os.PathLike[str], settings: Json | None = None) -> Any:
        """Place the rows of a new table into a cluster study's groups. Gives an Arrow table."""
        predictor = mode_named(self.record.mode).predictor
        if predictor is None:
            raise InputError(f"{self.path} is a study in {self.record.mode} mode, which cannot place new rows.")
        self._require_finished(self.record.mode)
        return resolve_name(predictor)(StudyFolder(self.path), self.record, table, settings or {})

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
