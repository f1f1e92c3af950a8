"""Which rows each fold holds out, and which each block of the final test holds."""

from dataclasses import dataclass

import numpy as np

from blindtune.config.schema import Folds
from blindtune.errors import InputError
from blindtune.limits import MAX_FOLDS
from blindtune.modes.pipeline.datasets import Dataset
from blindtune.seeds import derive_seed

DATA_MODES = ("time_blocks", "backend_holdout", "subsets")
"""The fold modes that remove rows."""
FRESH_MODES = ("time_blocks", "subsets", "repeats")
"""Those that can make new folds after the search."""
PAIRS = 8
"""The final test's pairs of runs."""
PLAYOFF = range(16, 19)
"""The fresh folds that choose among the leaders. Stored runs go by these numbers."""
PIECES = 4
"""A fresh time fold holds out this many shorter blocks. Whole blocks, however shifted, give too few distinct folds."""
FULL = "full"


@dataclass(frozen=True)
class Fold:
    label: str
    removed: np.ndarray


def fold_name(number: int) -> str:
    return f"fold_{number:02}"


def fresh_name(number: int) -> str:
    return f"fresh_{number:02}"


def block_name(number: int) -> str:
    return f"block_{number:02}"


def plan_removals(data: Dataset, scheme: Folds, seed: int, source: str) -> tuple[list[str], dict[str, np.ndarray]]:
    """The labels of the search's folds, and the rows that each copy of the data lacks, by its folder's name."""
    folds = plan_folds(data, scheme, seed, source) if scheme.mode in DATA_MODES else []
    fresh = _fresh_folds(data, scheme, seed) if folds and scheme.mode in FRESH_MODES else {}
    removals = {fold_name(n): fold.removed for n, fold in enumerate(folds)}
    removals |= {fresh_name(n): removed for n, removed in fresh.items()}
    removals |= {block_name(n): ~rows for n, rows in enumerate(_blocks(data, scheme, seed))}
    return [fold.label for fold in folds], removals


def _blocks(data: Dataset, scheme: Folds, seed: int) -> list[np.ndarray]:
    """Masks that part the rows. Rows that the folds take to belong together, by time or by backend, stay together."""
    if scheme.mode == "backend_holdout":
        _, backends, sizes = np.unique(data.backends(scheme.backend_col), return_inverse=True, return_counts=True)
        blocks = np.zeros((min(PAIRS, len(sizes)), len(data)), bool)
        for backend in np.argsort(-sizes, kind="stable"):
            blocks[blocks.sum(axis=1).argmin()] |= backends == backend
        return list(blocks)
    if scheme.mode == "time_blocks":
        order = np.argsort(data.times(scheme.time_col), kind="stable")
    else:
        order = np.random.default_rng(derive_seed(seed, "blocks")).permutation(len(data))
    return [np.isin(np.arange(len(data)), rows) for rows in np.array_split(order, PAIRS) if len(rows)]


def _fresh_folds(data: Dataset, scheme: Folds, seed: int) -> dict[int, np.ndarray]:
    count, random = len(data), np.random.default_rng(derive_seed(seed, "fresh folds"))
    in_time = np.argsort(data.times(scheme.time_col), kind="stable") if scheme.mode == "time_blocks" else None
    held_out = {}
    for number in PLAYOFF:
        if in_time is None:
            held_out[number] = random.permutation(count)[round(scheme.fraction * count) :]
        else:
            pieces = min(PIECES, count // scheme.n_splits)
            blocks = np.array_split(np.roll(in_time, random.integers(count)), pieces * scheme.n_splits)
            held_out[number] = np.concatenate([blocks[n] for n in random.permutation(len(blocks))[:pieces]])
    return {number: np.isin(np.arange(count), rows) for number, rows in held_out.items()}


def plan_folds(data: Dataset, scheme: Folds, seed: int, source: str) -> list[Fold]:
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
