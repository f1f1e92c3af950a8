"""What a new table has or lacks that its features alone do not show."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blindtune.features.cells import as_words, level_codes
from blindtune.features.counts import Genes
from blindtune.features.encoder import Encoder
from blindtune.new_rows.values import cells_of, single_columns
from blindtune.tables.table import Table


def unseen_categories(encoder: Encoder, table: Table) -> np.ndarray:
    """How many each row has. A column that had rare values in the study is expected to bring more."""
    counts = np.zeros(len(table), np.int32)
    for column in single_columns(encoder):
        if column.levels and not column.has_rarer:
            cells = cells_of(column, table).cast(pa.large_string())
            words = as_words(spellings := pa.chunked_array([cells.unique()]))
            unseen = spellings.filter(words.is_valid().to_numpy() & (level_codes(words, column.levels) < 0))
            counts += pc.is_in(cells, unseen).to_numpy()
    return counts


def absent_genes(encoder: Encoder, table: Table) -> list[str]:
    """Those among the study's variable genes, which are then taken as 0."""
    if not isinstance(encoder.coding, Genes):
        return []
    counts = table.scaled or table.counts
    return sorted({*encoder.coding.genes} - {*(counts.genes if counts else table.columns)})
