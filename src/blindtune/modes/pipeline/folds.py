"""Which rows each fold holds out."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from blindtune.errors import InputError
from blindtune.limits import MAX_FOLDS
from blindtune.modes.pipeline.datasets import Dataset
from blindtune.seeds import derive_seed

DATA_MODES = ("time_blocks", "backend_holdout", "subsets")
"""The fold modes that remove rows."""


class Scheme(Protocol):
    @property
    def mode(self) -> str: ...
    @property
    def n_splits(self) -> int: ...
    @property
    def fraction(self) -> float: ...
    @property
    def time_col(self) -> str: ...
    @property
    def backend_col(self) -> str: ...


@dataclass(frozen=True)
class Fold:
    label: str
    removed: np.ndarray


def plan_folds(data: Dataset, scheme: Scheme, seed: int, source: str) -> list[Fold]:
    count = len(data)
    if scheme.mode == "backend_holdout":
        backends = np.array(data.backends(scheme.backend_col))
        names = np.unique(backends).tolist()
        if len(names) > MAX_FOLDS:
            raise InputError(f"{source}: {len(names):,} backends is past the limit of {MAX_FOLDS:,} folds.")
        folds = [Fold(name, backends == name) for name in names]
    else:
        if scheme.mode == "time_blocks":
            held_out = np.array_split(np.argsort(data.times(scheme.time_col), kind="stable"), scheme.n_splits)
        else:
            orders = (np.random.default_rng(derive_seed(seed, "fold", n)) for n in range(scheme.n_splits))
            held_out = [order.permutation(count)[round(scheme.fraction * count) :] for order in orders]
        folds = [Fold(str(n), np.isin(np.arange(count), rows)) for n, rows in enumerate(held_out)]
    if not count:
        raise InputError(f"{source}: the data has no rows to hold out.")
    for fold in folds:
        if fold.removed.all() or not fold.removed.any():
            what = "everything" if fold.removed.all() else "nothing"
            raise InputError(
                f"{source}: {scheme.mode} fold {fold.label!r} would remove {what} of the {count:,} rows. "
                "Use another mode, or fewer folds."
            )
    return folds
