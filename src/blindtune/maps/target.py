"""The part of a target that reads a table and prepares a space of UMAP settings."""

from collections.abc import Awaitable, Callable
from dataclasses import fields
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.config.loader import Config
from blindtune.contracts import Progress, T, Target, all_in_order
from blindtune.features.extract import Choice, Features, extract_features
from blindtune.features.spec import Data
from blindtune.maps.settings import (
    UMAP_SETTINGS,
    Setting,
    check_space,
    default_point,
    largest,
    narrow,
    pick,
)
from blindtune.maps.stored import FittedRows
from blindtune.model import Params
from blindtune.models.compiled import import_umap, is_compiled
from blindtune.models.umap import UMAP_ROUTE
from blindtune.seeds import derive_seed
from blindtune.space import Space
from blindtune.store.fits import digest
from blindtune.tables.reader import from_arrow, read_table
from blindtune.tables.table import Form, Table
from blindtune.workers.local import ONE_THREAD

UNSCALED_METRICS = ("cosine", "correlation", "braycurtis", "hamming", "jaccard")
"""Centring the columns would change what these mean."""
BLOCK_CELLS = 2_000_000


class MapTarget(Target):
    libraries = ("umap-learn", "hdbscan", "numba", "numpy", "scipy", "scikit-learn", "optuna")
    environment = ONE_THREAD

    def __init__(self, config: Config, given: Any) -> None:
        self.config, self.metric = config, config.section(Data).metric
        self.features = load_features(config, given)
        self.notes = list(self.features.notes)
        features, name = self.features, config.section(Data).path or "the data"
        name = name.rpartition("/")[2]
        self.inputs = {
            f"features of {name}": digest(features.matrix, features.origin, vars(features.scaling)),
            f"ids of {name}": digest(_as_array(features.ids)),
            f"labels of {name}": digest(features.classes),
            "embedder": f"umap-learn {version('umap-learn')}",
            "embedder's layout and backend": UMAP_ROUTE,
        }

    @staticmethod
    def preload() -> None:
        import_umap()
        import hdbscan  # noqa: F401

    def set_space(self, space: Space, known: dict[str, Setting], fit_rows: int, epochs: int) -> None:
        space = space.pinned(self.config.fixed)
        check_space(space, known)
        self.space, notes = narrow(space, fit_rows)
        self.notes += notes
        self._umap_defaults = {
            "n_neighbors": min(15, fit_rows - 1),
            "metric": self.metric,
            "n_epochs": epochs,
        }
        self.defaults = default_point(self.space, known, self._umap_defaults)
        searched = self.space.parameters.get("n_neighbors")
        self.widest = max(int(largest(searched)) if searched else 0, 15)

    def umap_settings(self, params: Params) -> Params:
        return self._umap_defaults | pick(params, UMAP_SETTINGS)

    def sample(self, size: int) -> np.ndarray:
        """That many of the distinct rows, in order. A larger sample holds every smaller one."""
        rng = np.random.default_rng(derive_seed(self.config.seed, "sample"))
        return np.sort(rng.permutation(len(self.features.matrix))[:size])

    def fitted_rows(self, fitted: np.ndarray) -> FittedRows:
        """What the report's script reads: the rows of the final fit, and where each is in the input."""
        distinct, first = np.unique(self.features.origin, return_index=True)
        return FittedRows(X=self.features.matrix[fitted], rows=first[distinct >= 0][fitted])

    async def prepare(self, progress: Progress) -> None:
        if not is_compiled():
            progress.say("First use on this machine: UMAP is compiling, which takes two to three minutes, once.")

    async def in_blocks(self, rows: np.ndarray, compute: Callable[[np.ndarray], Awaitable[T]]) -> list[T]:
        """Run a task over blocks of the given rows."""
        matrix = self.features.matrix
        blocks = np.array_split(rows, -(-len(rows) * max(matrix.shape[1], 100) // BLOCK_CELLS))
        return await all_in_order(compute(matrix[block]) for block in blocks)


def data_form(config: Config) -> Form:
    data = config.section(Data)
    return Form(**data.form(), expected=tuple(filter(None, (data.id, data.label, *data.columns, *data.exclude))))


def load_features(config: Config, given: Any) -> Features:
    data = config.section(Data)
    stated = {field.name: getattr(data, field.name) for field in fields(Choice)}
    stated["scaling"] = data.scaling or ("none" if data.metric in UNSCALED_METRICS else "standard")
    if given is not None:
        table = from_arrow(given, "the data", data_form(config))
    elif data.path is not None:
        table = read_table(config.path(data.path), data_form(config))
    elif data.example is not None:
        table = _example(data.example)
        stated["label"] = data.label or "label"
    else:
        raise config.error("data.path", "there is no table. Add data.path, or data.example.")
    return extract_features(table, Choice(**stated))


def _example(name: str) -> Table:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    columns = dict(zip(bunch.feature_names, bunch.data.T, strict=True))
    return from_arrow(pa.table(columns | {"label": bunch.target_names[bunch.target].astype(str)}), name, Form())


def _as_array(ids: pa.ChunkedArray) -> Any:
    return ids.to_numpy() if pa.types.is_integer(ids.type) else list(map(str, ids.to_pylist()))
