"""What a study keeps of its table, so that `apply` can compare another with it."""

from dataclasses import dataclass

import numpy as np

from blindtune.features.counts import Genes
from blindtune.features.encoder import Encoder
from blindtune.features.extract import Features
from blindtune.model import Value
from blindtune.new_rows import drift
from blindtune.new_rows.novelty import NOVEL, NoveltyScale
from blindtune.new_rows.profiles import ColumnProfile, profile_columns, random_rows
from blindtune.new_rows.unseen import absent_genes
from blindtune.new_rows.values import single_columns
from blindtune.tables.table import Table

BASELINE = "_state/baseline.npz"
LINKED_ROWS = 3_000
"""The random rows among which a new group is sought."""


@dataclass(frozen=True)
class NewRows:
    """A new table, once its rows are placed."""

    table: Table
    matrix: np.ndarray
    rows: np.ndarray
    """The usable ones. Only they have groups and a novelty."""
    groups: np.ndarray
    novelty: np.ndarray


class Baseline(Value):
    hashes: np.ndarray
    """Of its distinct rows, sorted."""
    group_sizes: list[int]
    columns: dict[str, ColumnProfile]

    @classmethod
    def of(cls, features: Features, labels: np.ndarray) -> "Baseline":
        """`labels` gives the group of each row of `features.matrix`, or -1."""
        return cls(
            hashes=np.sort(_hashes(features.matrix)),
            group_sizes=np.bincount(labels[features.origin[features.origin >= 0]] + 1)[1:].tolist(),
            columns=profile_columns(single_columns(features.encoder), features.table),
        )

    def holds(self, matrix: np.ndarray) -> np.ndarray:
        """Which of these rows are the study's own. A large study's model holds only a sample of them."""
        hashes = _hashes(matrix)
        return self.hashes.take(np.searchsorted(self.hashes, hashes), mode="clip") == hashes

    def compare(self, new: NewRows, encoder: Encoder, scale: NoveltyScale) -> drift.Drift:
        was_novel, is_novel = scale.expected >= NOVEL, new.novelty >= NOVEL
        novel_drifted, new_group = drift.novel_rows_drifted(was_novel, is_novel), 0.0
        if novel_drifted:
            linked = random_rows(len(is_novel), LINKED_ROWS)
            new_group = drift.largest_novel_group(scale.points(new.matrix[new.rows[linked]]), is_novel[linked])
        sizes = np.array(self.group_sizes), np.bincount(new.groups + 1, minlength=len(self.group_sizes) + 1)[1:]
        shares = enumerate(zip(*(drift.shares(counts).tolist() for counts in sizes), strict=True))
        # Measures are expected to differ between batches. What a correction leaves of that shows as novelty.
        columns = [column for column in single_columns(encoder) if not (encoder.correction and column.kind == "number")]
        genes = encoder.coding.genes if isinstance(encoder.coding, Genes) else []
        return drift.Drift(
            novel=drift.Share(float(was_novel.mean()), float(is_novel.mean())),
            novel_drifted=novel_drifted,
            groups={group: drift.Share(then, now) for group, (then, now) in shares if then},
            groups_drifted=drift.shares_drifted(*sizes),
            columns=drift.compare_columns(columns, self.columns, profile_columns(columns, new.table)),
            new_group=new_group,
            absent_genes=len(absent_genes(encoder, new.table)) / max(len(genes), 1),
        )


def _hashes(matrix: np.ndarray) -> np.ndarray:
    import pandas as pd

    return pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False).to_numpy()
