"""Matrices of cells by genes: AnnData, 10x folders and sparse matrices."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, suggest
from blindtune.limits import check_shape, check_sparse
from blindtune.tables.frames import arrow_column, from_array, from_arrow
from blindtune.tables.table import Counts, Form, Table, numbered

WIDE = 100
"""A matrix with fewer columns is an ordinary table, such as a panel of proteins."""


def loaded(element: Any) -> Any:
    """A part of an AnnData, from a file or from memory."""
    import h5py
    from anndata.io import read_elem

    return read_elem(element) if isinstance(element, h5py.Group | h5py.Dataset) else element


def index_of(frame: Any) -> list[str]:
    """Reads no other column, since one of them may be in an encoding that anndata does not know."""
    return list(map(str, frame.index if hasattr(frame, "iloc") else loaded(frame[frame.attrs["_index"]])))


def unique_names(names: list[str]) -> list[str]:
    """Gene symbols repeat; the second becomes NAME-1, as in scanpy."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique


def as_csr(matrix: Any) -> Any:
    """A dense matrix in a file is read a part at a time."""
    from scipy import sparse

    if hasattr(matrix, "attrs") and not hasattr(matrix, "shape"):
        matrix = loaded(matrix)
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    if sparse.issparse(matrix):
        return sparse.csr_array(matrix, dtype=np.float32)
    parts = (np.asarray(matrix[start : start + 1_000], np.float32) for start in range(0, matrix.shape[0], 1_000))
    return sparse.vstack(list(map(sparse.csr_array, parts)), "csr")


def layer_of(parts: Any, layer: str) -> tuple[Any, list[str]]:
    return as_csr(parts["X"] if layer == "X" else parts["layers"][layer]), unique_names(index_of(parts["var"]))


def tenx_file(folder: Path, *endings: str) -> Path:
    found = [path for path in sorted(folder.iterdir()) if path.name.removesuffix(".gz").endswith(endings)]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} files named {endings[0]}, and a 10x folder holds one")
    return found[0]


def read_matrix(path: str | Path, layer: str) -> tuple[Any, list[str]]:
    """The counts in an .h5ad, a 10x folder or an .npz, and the names of their columns."""
    from scipy import io, sparse

    if Path(path).is_dir():
        import pandas as pd

        listed = tenx_file(Path(path), "features.tsv", "genes.tsv")
        genes = pd.read_csv(listed, sep="\t", header=None, dtype=str, keep_default_na=False)
        # Antibodies and guides share the matrix, on scales of their own.
        wanted = (genes[2] == "Gene Expression").to_numpy() if 2 in genes else np.ones(len(genes), bool)
        matrix = as_csr(io.mmread(tenx_file(Path(path), "matrix.mtx"), spmatrix=False).T)
        if wanted.any() and not wanted.all():
            matrix, genes = matrix[:, wanted], genes[wanted]
        return matrix, unique_names(genes[1 if 1 in genes else 0].tolist())
    if Path(path).suffix.lower() == ".npz":
        matrix = as_csr(sparse.load_npz(path))
        return matrix, numbered(matrix.shape[1])
    import h5py

    with h5py.File(path) as file:
        return layer_of(file, layer)


def read_h5ad(path: Path, form: Form) -> Table:
    import h5py

    with h5py.File(path) as file:
        return _annotated(file, str(path), form)


def from_anndata(data: Any, source: str, form: Form) -> Table:
    parts = {name: getattr(data, name) for name in ("X", "obs", "var", "obsm", "layers")}
    return _annotated({name: part for name, part in parts.items() if part is not None}, source, form)


def read_10x(path: Path, form: Form) -> Table:
    import pandas as pd
    from scipy import io

    genes, cells, values = io.mminfo(tenx_file(path, "matrix.mtx"))[:3]
    check_sparse(str(path), cells, genes, values)
    barcodes = pd.read_csv(tenx_file(path, "barcodes.tsv"), sep="\t", header=None, dtype=str)[0]
    table = Table(str(path), {"barcode": arrow_column(barcodes)}, form, index="barcode")
    return _with_matrix(table, *read_matrix(path, "X"))


def read_npz(path: Path, form: Form) -> Table:
    with np.load(path) as archive:
        if "format" not in archive:
            raise InputError(f"{path}: it holds no sparse matrix. Write it with scipy.sparse.save_npz, or as .npy.")
        rows, columns = archive["shape"]
    check_sparse(str(path), int(rows), int(columns), 0)
    return _with_matrix(Table(str(path), {}, form), *read_matrix(path, "X"))


def from_sparse(matrix: Any, source: str, form: Form) -> Table:
    check_sparse(source, matrix.shape[0], matrix.shape[1], matrix.nnz)
    return _with_matrix(Table(source, {}, form), as_csr(matrix), numbered(matrix.shape[1]))


def _annotated(parts: Any, source: str, form: Form) -> Table:
    """The observation names, the `obs` columns that the user names, an `obsm` entry if one is used, and the counts."""
    obsm, layer = _choose(parts, source, form)
    known = Table(source, dict.fromkeys(map(str, parts["obs"])))
    columns = {name: arrow_column(loaded(parts["obs"][name])) for name in filter(None, map(known.find, form.expected))}
    cells = pa.table({"obs_names": arrow_column(index_of(parts["obs"]))} | columns)
    table = replace(from_arrow(cells, source, replace(form, obsm=obsm, layer=layer)), index="obs_names")
    if obsm:
        check_shape(source, *_size(parts["obsm"][obsm])[:2])
        values = loaded(parts["obsm"][obsm])
        reduced = from_array(np.asarray(values.toarray() if hasattr(values, "toarray") else values), source, form)
        remark = f"The features are obsm[{obsm!r}], as stored." + ' data.layer = "X" takes the matrix.' * ("X" in parts)
        table = replace(table, columns=table.columns | reduced.columns, reduced=True, remarks=(remark,))
    if layer is None:
        return table
    check_sparse(source, *_size(parts["X"] if layer == "X" else parts["layers"][layer]))
    return _with_matrix(table, *layer_of(parts, layer))


def _choose(parts: Any, source: str, form: Form) -> tuple[str | None, str | None]:
    """The `obsm` entry that gives the features, if any, and the layer that gives them or else the marker genes."""
    entries, layers = list(parts.get("obsm", ())), [*["X"] * ("X" in parts), *filter(None, parts.get("layers", ()))]
    for key, name, known in (("obsm", form.obsm, entries), ("layer", form.layer, layers)):
        if name is not None and name not in known:
            raise InputError(f"{source}: {form.section}.{key}: there is no {name!r}. {suggest(name, known)}")
    layer = form.layer or next(iter(layers), None)
    if form.obsm or form.layer:
        return form.obsm, layer
    if "X_pca" in entries:
        return "X_pca", layer
    # Two or three columns are a picture or a position, not a summary of the genes.
    if len(entries) == 1 and (layer is None or _size(parts["obsm"][entries[0]])[1] > 3):
        return entries[0], layer
    if layer is None:
        raise InputError(f"{source}: it has no X, so {form.section}.obsm must name an entry. {suggest('', entries)}")
    return None, layer


def _size(element: Any) -> tuple[int, int, int]:
    """Rows, columns and stored values, without reading them. A frame in a file states none."""
    attributes = getattr(element, "attrs", {})
    if "shape" in attributes:
        return int(attributes["shape"][0]), int(attributes["shape"][1]), element["data"].size
    rows, columns = getattr(element, "shape", (0, len(attributes.get("column-order", ()))))[:2]
    return rows, columns, getattr(element, "nnz", 0)


def _with_matrix(table: Table, matrix: Any, genes: list[str]) -> Table:
    if len(genes) != matrix.shape[1] or (table.columns and len(table) != matrix.shape[0]):
        raise InputError(
            f"{table.source}: the matrix of {matrix.shape} does not match the names of its cells and genes."
        )
    if len(genes) >= WIDE or table.reduced:
        return replace(table, counts=Counts(matrix, genes) if genes else None)
    return replace(table, columns=table.columns | from_array(matrix.toarray(), table.source, table.form, genes).columns)
