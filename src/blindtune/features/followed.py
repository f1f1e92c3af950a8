"""Columns that the groups follow, and that may be a batch which nobody has named."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.features.batches import FEWEST_ROWS, batch_codes
from blindtune.features.extract import Features
from blindtune.metrics.batches import mixing
from blindtune.model import Value
from blindtune.tables.header import NOT_FEATURES
from blindtune.tables.table import plain_name

FOLLOWED = 0.4
"""Groups follow a column if they tell this share of it."""
CHECKED_ROWS = 5_000
MOST_VALUES = 200


class Followed(Value):
    column: str
    share: float
    """Of the column's entropy that the groups tell, beyond chance."""
    is_feature: bool = False


def followed_columns(features: Features, labels: np.ndarray) -> list[Followed]:
    """Unused ones first, and the closest. `labels` gives the group of each row of `features.matrix`, or -1."""
    rows = np.flatnonzero((features.origin >= 0) & (labels[features.origin] >= 0))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:CHECKED_ROWS])
    groups, found = labels[features.origin[rows]], []
    beside = _beside_the_measures(features)
    for name in [*_unused(features), *beside] if len(rows) else ():
        cells = features.table.columns[name].take(rows)
        if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type) or not _has_few_values(cells):
            continue
        if (share := 1 - mixing(groups, batch_codes(cells)[0])) >= FOLLOWED:
            found.append(Followed(column=name, share=round(share, 2), is_feature=name in beside))
    return sorted(found, key=lambda followed: (followed.is_feature, -followed.share))


def _unused(features: Features) -> list[str]:
    """Less the columns that the user gave a role, and those named like an id or a class."""
    table, data = features.table, features.encoder.data
    stated = filter(None, (data.id, data.label, data.hints, data.batch, *data.errors.values()))
    taken = {*features.encoder.coding.expected, *map(table.find, stated), table.index}
    taken |= {*features.counts.genes} if features.counts else set()
    return [name for name in table.columns if name not in taken and not NOT_FEATURES.fullmatch(plain_name(name))]


def _beside_the_measures(features: Features) -> list[str]:
    """In a table that is mostly measures, a batch that nobody has named is taken as a flag or a category."""
    names = [*features.roles.get("flags", []), *features.roles.get("categories", [])]
    return names if len(names) < features.n_measures else []


def _has_few_values(cells: pa.ChunkedArray) -> bool:
    return 1 < len(pc.unique(cells)) <= min(MOST_VALUES, len(cells) / FEWEST_ROWS / 2)
