"""The part of a target that reads a table and prepares a space of UMAP settings."""

import math
from importlib.metadata import version

import numpy as np

from blindtune.config.loader import Config
from blindtune.contracts import Given, Progress, Target
from blindtune.errors import listing
from blindtune.features.batches import Method
from blindtune.features.spec import Data
from blindtune.maps.corrections import Comparison, compare_corrections, corrections_of, with_correction
from blindtune.maps.intake import FEATURES_OF, Intake
from blindtune.maps.preparations import plain_preparation
from blindtune.maps.settings import (
    CORRECTION,
    UMAP_SETTINGS,
    Setting,
    check_space,
    default_point,
    largest,
    narrow,
    pick,
)
from blindtune.model import Params, Trial
from blindtune.models.compiled import import_umap, is_compiled
from blindtune.models.umap import UMAP_ROUTE
from blindtune.seeds import derive_seed
from blindtune.space import Space
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record
from blindtune.workers.local import ONE_THREAD

LIBRARIES = ("umap-learn", "pynndescent", "hdbscan", "numba", "llvmlite", "numpy", "scipy", "scikit-learn", "optuna")
BLOCK_ROWS, BLOCK_CELLS = 20_000, 5_000_000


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
        self.preparation = plain_preparation(self.features, config.section(Data))

    def changed_inputs(self, stored: Record, folder: StudyFolder) -> list[str]:
        if stored.fingerprint.method == 1:
            return self._intake.changed_since_format_1(stored, folder)
        changes = self._intake.other_table(stored) or super().changed_inputs(stored, folder)
        if len(changes) == 1 and stored.status == "complete" and self._intake.gives_stored_features(stored, folder):
            return [change for change in changes if not change.startswith(FEATURES_OF)]
        return changes

    def explain_inputs(self) -> list[str]:
        return ["Columns:", *(f"  {role}: {listing(names, 200)}" for role, names in self.features.roles.items())]

    def keep_inputs(self, folder: StudyFolder) -> None:
        self._intake.keep(folder)

    @staticmethod
    def preload() -> None:
        import_umap()
        import hdbscan  # noqa: F401

    def set_space(self, space: Space, known: dict[str, Setting], fit_rows: int, own_defaults: Params) -> None:
        self._fit_rows = fit_rows
        space, remarks = with_correction(space.pinned(self.config.fixed), self.features)
        known = known | CORRECTION
        check_space(space, known)
        self.corrected = {method: self.features.corrected(method) for method in corrections_of(space)}
        self.libraries = (*self.libraries, *["harmonypy"] * ("harmony" in self.corrected))
        self.space, notes = narrow(space, fit_rows)
        self.notes += remarks + notes
        usual = {name: UMAP_SETTINGS[name].default for name in ("min_dist", "n_components", "compatibility_layout")}
        self._umap_defaults = {"n_neighbors": min(15, fit_rows - 1), **usual, "metric": self.metric} | own_defaults
        self.defaults = default_point(self.space, known, self._umap_defaults | {"preparation": self.preparation})
        searched = self.space.parameters.get("n_neighbors")
        self.widest = max(int(largest(searched)) if searched else 0, 15)

    def compare_corrections(self, winners: dict[Method, Trial]) -> Comparison | None:
        """Given the best trial under each correction. None without batches."""
        if self.features.batches is None:
            return None
        return compare_corrections(self.features, self.corrected, winners, self.preparation)

    def umap_settings(self, params: Params) -> Params:
        return self._umap_defaults | pick(params, UMAP_SETTINGS)

    def sample(self, size: int, first: np.ndarray | None = None) -> np.ndarray:
        """That many of the distinct rows, in order, beginning with the `first`. A larger sample holds every smaller."""
        order = np.random.default_rng(derive_seed(self.config.seed, "sample")).permutation(len(self.features.matrix))
        if first is not None and len(first):
            order = order[np.argsort(~np.isin(order, first), kind="stable")]
        return np.sort(order[:size])

    async def prepare(self, progress: Progress) -> None:
        if self.delay():
            progress.say("First use on this machine: UMAP is compiling, which takes a minute or two, once.")

    def delay(self) -> str | None:
        return None if is_compiled(self._fit_rows, self._umap_defaults) else "compiling UMAP"


def blocks(rows: np.ndarray, matrix: np.ndarray) -> list[np.ndarray]:
    """Rows of the matrix, in parts that are each worth a task."""
    return np.array_split(rows, math.ceil(len(rows) / min(BLOCK_ROWS, BLOCK_CELLS / matrix.shape[1])))
