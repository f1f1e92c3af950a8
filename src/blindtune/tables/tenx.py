"""What Cell Ranger writes: a folder of three files, or one .h5 file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blindtune.errors import InputError
from blindtune.limits import check_sparse
from blindtune.tables.annotated import read_h5ad
from blindtune.tables.frames import arrow_column
from blindtune.tables.matrices import as_csr, gene_expression, with_matrix
from blindtune.tables.parts import Part, choose_part
from blindtune.tables.table import Counts, Form, Table


def read_folder(path: Path, form: Form) -> Table:
    import pandas as pd
    from scipy import io

    def listed(*endings: str) -> Any:
        return pd.read_csv(_file(path, *endings), sep="\t", header=None, dtype=str, keep_default_na=False)

    n_genes, n_cells, n_values = io.mminfo(_file(path, "matrix.mtx"))[:3]
    check_sparse(str(path), n_cells, n_genes, n_values)
    matrix = as_csr(io.mmread(_file(path, "matrix.mtx"), spmatrix=False).T)
    genes = listed("features.tsv", "genes.tsv")
    counts, remarks = gene_expression(matrix, list(genes.get(1, genes[0])), list(genes.get(2, ())))
    return _table(path, form, listed("barcodes.tsv")[0], counts, remarks)


def read_h5(path: Path, form: Form) -> Table:
    """From version 3 on, the file has one group, `matrix`. Before that it had one for each genome."""
    import h5py
    from scipy import sparse

    with h5py.File(path) as file:
        if "obs" in file and "var" in file:
            return read_h5ad(path, form)
        names = [name for name, group in file.items() if isinstance(group, h5py.Group) and "indptr" in group]
        if not names:
            raise InputError(f"{path}: it is neither Cell Ranger's matrix nor an AnnData. Save it as Parquet.")
        parts = [Part(number, name, len(file[name]["barcodes"])) for number, name in enumerate(names, 1)]
        part, unused = choose_part(parts, str(path), form)
        group = file[part.name]
        n_genes, n_cells = map(int, group["shape"])
        check_sparse(str(path), n_cells, n_genes, group["data"].size)
        matrix = sparse.csr_array(tuple(group[key][:] for key in ("data", "indices", "indptr")), (n_cells, n_genes))
        keys = ("features/name", "features/feature_type") if "features" in group else ("gene_names",)
        counts, remarks = gene_expression(as_csr(matrix), *(list(group[key].asstr("utf-8")[:]) for key in keys))
        return _table(path, form, group["barcodes"].asstr()[:], counts, [*unused, *remarks])


def _file(folder: Path, *endings: str) -> Path:
    found = [path for path in sorted(folder.iterdir()) if path.name.removesuffix(".gz").endswith(endings)]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} files named {endings[0]}, and a 10x folder holds one")
    return found[0]


def _table(path: Path, form: Form, barcodes: Any, counts: Counts, remarks: Sequence[str]) -> Table:
    cells = Table(str(path), {"barcode": arrow_column(barcodes)}, form, index="barcode", remarks=tuple(remarks))
    return with_matrix(cells, counts)
