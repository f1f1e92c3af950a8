"""A cluster study as a scikit-learn estimator."""

import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from blindtune.api.running import BATCH, run
from blindtune.api.study import Study, open_study
from blindtune.cli.progress import shown_progress
from blindtune.errors import InputError
from blindtune.features.opening import open_table, with_columns
from blindtune.features.spec import Data
from blindtune.limits import MIN_COLUMNS
from blindtune.maps.settings import OF_THE_FEATURES
from blindtune.reporting.results import settings_of
from blindtune.tables.reader import is_texts
from blindtune.tables.table import numbered


class ClusterSearch(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Finds groups without labels, by searching the preparation, UMAP and HDBSCAN. docs/api.md has the details.

    `estimator` is a scikit-learn clusterer of your own to tune in their place, over the `space`.
    `groups`, `n_trials`, `space` and `settings` are those of `blindtune.run`.
    `n_jobs=None` uses every core. With a `folder`
    the study is written there, and a later `fit` continues it. `verbose` shows progress.
    """

    def __init__(
        self,
        *,
        estimator: Any = None,
        groups: int | str | tuple[int, int] | None = None,
        n_trials: int | None = None,
        space: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.groups = groups
        self.n_trials = n_trials
        self.space = space
        self.settings = settings
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.folder = folder
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, hints: Any = None, batch: Any = None) -> Self:
        """`y` is ignored. `hints` has a class or None for each row, and `batch` a batch; or they name a column."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        X = self._checked(X, reset=True)
        with tempfile.TemporaryDirectory() as scratch, shown_progress() if self.verbose else nullcontext() as progress:
            study = run(
                X,
                self.folder or Path(scratch, "study"),
                mode="cluster",
                settings=self._settings(),
                groups=self.groups,
                hints=hints,
                batch=batch,
                clusterer=self._clusterer(),
                space=self.space,
                n_trials=None if self.n_trials is None else int(self.n_trials),
                seed=self._seed(),
                jobs=self.n_jobs and effective_n_jobs(self.n_jobs),
                progress=progress,
            )
            assert study.winner
            self._files, self._path = _files_of(study), study.path if self.folder else None
            self._columns = list(X.columns) if hasattr(X, "columns") else None
            self.best_params_, self.best_score_ = settings_of(study.winner), study.winner.score
            self.labels_ = _groups(study.labels())
            for message in _cautions(study):
                warnings.warn(message, stacklevel=2)
        return self

    def predict(self, X: Any, batch: Any = None) -> np.ndarray:
        """The group of each row, or -1. Where the search found no groups, every row is -1.

        `batch` has each row's batch, if `fit` was given them so. Without it, the rows are taken for one new batch.
        """
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if self.labels_.max() < 0:
            return np.full(X.shape[0] if hasattr(X, "shape") else len(X), -1)
        if self._columns and isinstance(X, np.ndarray):
            X = pd.DataFrame(X, columns=self._columns)
        elif not self._columns and hasattr(X, "columns"):
            X = np.asarray(X)
        if batch is not None:
            X = with_columns(open_table(X, Data()), {BATCH: batch})
        with self._borrowed() as study:
            return _groups(study.apply(X))

    @cached_property
    def best_estimator_(self) -> Any:
        """The winner as a pipeline of scikit-learn's, umap-learn's and hdbscan's objects, ready for `fit_predict`."""
        check_is_fitted(self)
        columns = self._columns or numbered(getattr(self, "n_features_in_", 0))
        with self._borrowed() as study:
            pipeline = study.pipeline([str(name).strip() for name in columns], self._seed())
        if self.estimator is not None:
            params = {name: value for name, value in self.best_params_.items() if name not in OF_THE_FEATURES}
            pipeline.steps.append(("clusterer", self._clusterer().set_params(**params)))
        return pipeline

    @cached_property
    def study_(self) -> Study:
        """Without a `folder`, it lies in a temporary one for as long as it is in use."""
        check_is_fitted(self)
        if self._path and self._path.exists():
            return open_study(self._path)
        study = _unpacked(self._files, Path(tempfile.mkdtemp()))
        weakref.finalize(study, shutil.rmtree, study.path, ignore_errors=True)
        return study

    @contextmanager
    def _borrowed(self) -> Iterator[Study]:
        stored = {name: own for name, own in self._files.items() if name.endswith((".npz", ".json"))}
        with tempfile.TemporaryDirectory() as scratch:
            yield _unpacked(stored, Path(scratch))

    def _checked(self, X: Any, reset: bool) -> Any:
        """Frames, texts and AnnData are left to the study, which reads more than numbers."""
        if isinstance(X, str | os.PathLike):
            raise InputError(f"X is a path, {X}. Load the table, or use blindtune.run.")
        if hasattr(X, "obsm") or is_texts(X):
            return X
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float), np.nan)
        least = {"ensure_min_samples": 2, "ensure_min_features": MIN_COLUMNS} if reset else {}
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan", **least)

    def _clusterer(self) -> Any:
        """With a seed, so that its fits can be repeated."""
        if self.estimator is None:
            return None
        if not hasattr(self.estimator, "fit_predict"):
            raise InputError(f"estimator: {self.estimator!r} has no fit_predict. Give a scikit-learn clusterer.")
        unseeded = [
            name
            for name, value in self.estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return clone(self.estimator).set_params(**dict.fromkeys(unseeded, 0))

    def _settings(self) -> dict[str, Any]:
        """Lists of choices for a clusterer of the user's own are all tried."""
        is_grid = self.estimator is not None and not any(
            isinstance(values, Mapping) for values in (self.space or {}).values()
        )
        return ({"optimize.sampler": "grid"} if is_grid else {}) | dict(self.settings or {})

    def _seed(self) -> int:
        own = self.random_state
        return int(own if isinstance(own, Integral) else check_random_state(own).randint(2**31 - 1))

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in super().__getstate__().items() if name != "study_"}


def _cautions(study: Study) -> Iterator[str]:
    """What a user who reads no report must still hear."""
    if study.summary["verdict"] in ("unclear", "none"):
        yield study.answer()[0]
    yield from (line for line in study.answer() if "cannot be told apart" in line)
    yield from (note for note in study.record.notes if note.startswith(("Taken as missing", "Values are missing")))


def _groups(results: pd.DataFrame) -> np.ndarray:
    """A row that cannot be used is noise, since scikit-learn's labels are whole numbers."""
    return results["cluster"].fillna(-1).to_numpy(np.int64)


def _files_of(study: Study) -> dict[str, bytes]:
    """All but the fits of the search, which only a resume needs."""
    inputs = [path for path in (study.path / "_state").iterdir() if path.suffix in (".json", ".npz", ".parquet")]
    paths = [*inputs, *(study.path / name for name in study.record.files)]
    return {str(path.relative_to(study.path)): path.read_bytes() for path in paths}


def _unpacked(files: Mapping[str, bytes], folder: Path) -> Study:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return open_study(folder)
