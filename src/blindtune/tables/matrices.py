"""Wide, sparse matrices, such as cells by genes: what all their formats share, and SciPy's own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from blindtune.errors import InputError, listing
from blindtune.limits import check_shape, check_sparse
from blindtune.tables.frames import from_array
from blindtune.tables.table import Counts, Form, Table, numbered, unique_names

WIDE = 100
"""A matrix with fewer columns is an ordinary table, such as a panel of proteins."""
GENE_TYPES = ("gene expression", "gex", "rna")


def as_csr(matrix: Any) -> Any:
    """A dense matrix in a file is read a part at a time."""
    from scipy import sparse

    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix, dtype=np.float32)
    parts = (matrix[start : start + 1_000] for start in range(0, matrix.shape[0], 1_000))
    return sparse.vstack([sparse.csr_array(np.ma.asarray(part, np.float32).filled(np.nan)) for part in parts], "csr")


def gene_expression(matrix: Any, names: Sequence[str], types: Sequence[str] = ()) -> tuple[Counts, list[str]]:
    """The genes, and a remark on the rest. Antibodies, guides and peaks share a matrix, on scales of their own."""
    if len(names) != matrix.shape[1]:
        raise ValueError(f"its matrix has {matrix.shape[1]:,} genes, and there are {len(names):,} names for them")
    is_gene = np.array([kind.lower() in GENE_TYPES for kind in types], bool)
    if is_gene.all() or not is_gene.any():
        return Counts(matrix, unique_names(names)), []
    others = Counter(kind for kind, wanted in zip(types, is_gene, strict=True) if not wanted)
    genes = unique_names([name for name, wanted in zip(names, is_gene, strict=True) if wanted])
    remark = f"Left out (not gene expression): {listing(f'{kind} ({count:,})' for kind, count in others.items())}."
    return Counts(matrix[:, is_gene], genes), [remark]


def with_matrix(table: Table, counts: Counts) -> Table:
    """The table with the matrix as its counts, or else as ordinary columns."""
    matrix, form = counts.matrix, table.form
    if table.columns and len(table) != matrix.shape[0]:
        raise InputError(f"{table.source}: the matrix has {matrix.shape[0]:,} cells, and {len(table):,} are named.")
    if table.reduced or (len(counts.genes) >= WIDE if form.counts is None else form.counts):
        return replace(table, counts=counts if counts.genes else None)
    check_shape(table.source, *matrix.shape)
    columns = from_array(matrix.toarray(), table.source, form, counts.genes).columns
    annotations = tuple(name for name in table.annotations if name not in columns)
    return replace(table, columns=table.columns | columns, annotations=annotations)


def from_sparse(matrix: Any, source: str, form: Form) -> Table:
    check_sparse(source, matrix.shape[0], matrix.shape[1], matrix.nnz)
    return with_matrix(Table(source, {}, form), Counts(as_csr(matrix), numbered(matrix.shape[1])))


def read_npz(path: Path, form: Form) -> Table:
    from scipy import sparse

    with np.load(path) as archive:
        if "format" not in archive:
            raise InputError(f"{path}: it holds no sparse matrix. Write it with scipy.sparse.save_npz, or as .npy.")
        rows, columns = archive["shape"]
    check_sparse(str(path), int(rows), int(columns), 0)
    return from_sparse(sparse.load_npz(path), str(path), form)
