"""The part of a target that reads a table and prepares a space of UMAP settings."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

import numpy as np

from blindtune.config.loader import Config
from blindtune.contracts import Given, Progress, T, Target, all_in_order
from blindtune.errors import listing
from blindtune.features import Features
from blindtune.features.spec import UNSCALED_METRICS, Data
from blindtune.maps.intake import Intake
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
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record
from blindtune.workers.local import ONE_THREAD

LIBRARIES = ("umap-learn", "hdbscan", "numba", "numpy", "scipy", "scikit-learn", "optuna")
BLOCK_CELLS = 2_000_000


class MapTarget(Target):
    environment = ONE_THREAD

    def __init__(self, config: Config, given: Given) -> None:
        self.config, self.metric = config, config.section(Data).metric or "euclidean"
        self._intake = Intake(config, given)
        self.features = self._intake.features
        self.notes = list(self.features.notes)
        self.libraries = (*LIBRARIES, *self.features.libraries)
        self.inputs = self._intake.digests() | {
            "embedder": f"umap-learn {version('umap-learn')}",
            "embedder's layout and backend": UMAP_ROUTE,
        }
        self.scaling = _scaling(self.features, config.section(Data))
        self.matrix = ((self.features.matrix - self.scaling["centre"]) / self.scaling["spread"]).astype(np.float32)

    def changed_inputs(self, stored: Record, folder: StudyFolder) -> list[str]:
        if stored.fingerprint.method == 1:
            return self._intake.changed_since_format_1(stored, folder)
        return super().changed_inputs(stored, folder)

    def explain_inputs(self) -> list[str]:
        return ["Columns:", *(f"  {role}: {listing(names, 200)}" for role, names in self.features.roles.items())]

    def keep_inputs(self, folder: StudyFolder) -> None:
        self._intake.keep(folder)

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
        return FittedRows(X=self.matrix[fitted], rows=first[distinct >= 0][fitted])

    async def prepare(self, progress: Progress) -> None:
        if not is_compiled():
            progress.say("First use on this machine: UMAP is compiling, which takes two to three minutes, once.")

    async def in_blocks(self, rows: np.ndarray, compute: Callable[[np.ndarray], Awaitable[T]]) -> list[T]:
        """Run a task over blocks of the given rows."""
        matrix = self.matrix
        blocks = np.array_split(rows, -(-len(rows) * max(matrix.shape[1], 100) // BLOCK_CELLS))
        return await all_in_order(compute(matrix[block]) for block in blocks)


def _scaling(features: Features, data: Data) -> dict[str, np.ndarray]:
    from sklearn.preprocessing import RobustScaler, StandardScaler

    measures = features.matrix[:, : features.n_measures].astype(np.float64)
    centre, spread = np.zeros(len(features.names)), np.ones(len(features.names))
    as_given = features.kind != "measures" or data.metric in UNSCALED_METRICS
    if (name := data.scaling or ("none" if as_given else "standard")) != "none" and measures.size:
        scaler = (StandardScaler if name == "standard" else RobustScaler)().fit(measures)
        centre[: features.n_measures] = scaler.mean_ if name == "standard" else scaler.center_
        spread[: features.n_measures] = scaler.scale_
    return {"centre": centre, "spread": spread}
