"""AnnData, from a file or from memory: which of its parts give the features, and which the expression."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, listing, suggest
from blindtune.limits import check_shape, check_sparse
from blindtune.tables.frames import arrow_column, from_array, from_arrow
from blindtune.tables.matrices import as_csr, gene_expression, with_matrix
from blindtune.tables.table import Counts, Form, Table, plain_name

INDEX = "obs_names"
CORRECTED = re.compile(r"harmony|scvi|scanvi|totalvi|scanorama|mnn|combat|(?<!un)(corrected|integrated)", re.IGNORECASE)
"""Names of `obsm` entries from which batch effects have been removed."""
PICTURE = re.compile(r"umap|tsne|draw_graph|spatial", re.IGNORECASE)
NUMBERED: dict[Any, tuple[str, str]] = {
    ("dict", "0.2.0"): ("keys", "item"),
    ("dataframe", "0.3.0"): ("columns", "column"),
}
"""From anndata 0.14 on, a group may number its members. By encoding: the list of their names, and their prefix."""
Elements = dict[str, Any]
"""Parts of an AnnData by name. Those of a file are not read yet."""


def read_h5ad(path: Path, form: Form) -> Table:
    import h5py

    with h5py.File(path) as file:
        parts = {name: part for name, part in file.items() if part.attrs.get("encoding-type") != "null"}
        return _annotated(parts, dict(file["raw"]) if _is_group(file.get("raw")) else {}, str(path), form)


def from_anndata(data: Any, source: str, form: Form) -> Table:
    parts = {name: getattr(data, name) for name in ("X", "obs", "var", "obsm", "layers")}
    raw = {} if data.raw is None else {"X": data.raw.X, "var": data.raw.var}
    return _annotated({name: part for name, part in parts.items() if part is not None}, raw, source, form)


def write_h5ad(data: Any, path: Path) -> None:
    """Files that were written under pandas 3 hold nullable strings, which anndata writes back only when told to."""
    import anndata

    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)


def _annotated(parts: Elements, raw: Elements, source: str, form: Form) -> Table:
    entries = _members(parts.get("obsm", {}))
    layers = {"X": (parts["X"], parts["var"])} if "X" in parts else {}
    layers |= {name: (matrix, parts["var"]) for name, matrix in _members(parts.get("layers", {})).items()}
    layers |= {"raw": (raw["X"], raw["var"])} if "X" in raw and "raw" not in layers else {}
    obsm, layer = _choose(entries, list(layers), source, form)
    table = _observations(parts["obs"], source, replace(form, obsm=obsm, layer=layer))
    if obsm:
        table = _with_entry(table, entries[obsm])
    expression, remarks = layer, list[str]()
    if layer is not None:
        counts, remarks = _read_layer(layers[layer], source, form)
        table = with_matrix(table, counts)
        if table.counts and counts.is_scaled and (found := _unscaled(layers, layer, source, form)):
            expression, table = found[0], replace(table, counts=found[1], scaled=None if obsm else counts)
            remarks.append(f"{layer} holds scaled values, so the marker genes come from {expression}.")
    if obsm:
        remarks.insert(0, f"The features are obsm[{obsm!r}], as stored.")
    for key, names in (("obsm", entries.keys() - {obsm}), ("layer", layers.keys() - {expression, layer})):
        if names:
            remarks.append(f"Not used, unless {form.section}.{key} names one: {listing(sorted(names))}.")
    if obsm and layer:
        remarks.append(f'{form.section}.layer = "{layer}" takes the features from the genes.')
    return replace(table, remarks=(*table.remarks, *remarks))


def _choose(entries: Elements, layers: list[str], source: str, form: Form) -> tuple[str | None, str | None]:
    """The `obsm` entry that gives the features, if any, and the layer that gives them or else the marker genes."""
    obsm, layer = form.obsm, form.layer
    if form.new_rows and obsm:  # either the study's entry or its genes can place them
        if obsm not in entries and layers:
            return None, layer if layer in layers else layers[0]
        layer = layer if layer in layers else None
    for key, name, known in (("obsm", obsm, list(entries)), ("layer", layer, layers)):
        if name is not None and name not in known:
            raise InputError(f"{source}: {form.section}.{key}: there is no {name!r}. {suggest(name, known)}")
    if not (obsm or layer or (layers and form.counts is not None)):
        obsm = _usual_entry(entries, bool(layers), source, form)
    if not (obsm or layers):
        raise InputError(f"{source}: it has no X, so {form.section}.obsm must name an entry. {suggest('', entries)}")
    return obsm, layer or next(iter(layers), None)


def _usual_entry(entries: Elements, has_genes: bool, source: str, form: Form) -> str | None:
    # Two or three columns are a picture or a position, not a summary of the genes.
    summaries = [name for name, entry in entries.items() if _size(entry)[1] > 3 and not PICTURE.search(name)]
    corrected = list(filter(CORRECTED.search, summaries))
    if len(corrected) > 1:
        raise InputError(
            f"{source}: several entries of obsm are corrected ({listing(corrected)}). Set {form.section}.obsm to one."
        )
    if corrected or "X_pca" in entries:
        return next(iter(corrected), "X_pca")
    return next(iter(entries)) if len(entries) == 1 and (summaries or not has_genes) else None


def _observations(obs: Any, source: str, form: Form) -> Table:
    """The names of the cells, and every column of `obs` that this version of anndata can read."""
    index, elements = _frame(obs)
    columns, unreadable, expected = {INDEX: arrow_column(index)}, [], set(map(plain_name, form.expected))
    for name, element in elements.items():
        try:
            columns.setdefault(name.strip(), arrow_column(_loaded(element)))
        except Exception:  # anndata does not export its error for an unknown encoding
            if plain_name(name) in expected:
                raise
            unreadable.append(name)
    table = from_arrow(pa.table(columns), source, form)
    remarks = (
        (f"Columns of obs that this version of anndata cannot read: {listing(unreadable)}.",) if unreadable else ()
    )
    return replace(table, index=INDEX, annotations=tuple(table.columns)[1:], remarks=remarks)


def _with_entry(table: Table, entry: Any) -> Table:
    check_shape(table.source, *_size(entry)[:2])
    values = _loaded(entry)
    values = np.asanyarray(values.toarray() if hasattr(values, "toarray") else values)
    columns = from_array(values, table.source, table.form).columns
    annotations = tuple(name for name in table.annotations if name not in columns)
    return replace(table, columns=table.columns | columns, annotations=annotations, reduced=True)


def _read_layer(layer: tuple[Any, Any], source: str, form: Form) -> tuple[Counts, list[str]]:
    matrix, var = layer
    check_sparse(source, *_size(matrix))
    genes, columns = _frame(var)
    types = columns.get("feature_types", columns.get("feature_type", ())) if form.genes_only else ()
    matrix = as_csr(_loaded(matrix) if _is_group(matrix) else matrix)
    return gene_expression(matrix, genes, list(map(str, _loaded(types))))


def _unscaled(layers: Elements, scaled: str, source: str, form: Form) -> tuple[str, Counts] | None:
    """Scanpy's users keep the expression in `raw` when they scale X, or else in a layer."""
    for name in sorted(layers.keys() - {scaled}, key=lambda name: (name != "raw", "count" not in name, name)):
        if not (counts := _read_layer(layers[name], source, form)[0]).is_scaled:
            return name, counts
    return None


def _is_group(element: Any) -> bool:
    import h5py

    return isinstance(element, h5py.Group)


def _loaded(element: Any) -> Any:
    import h5py
    from anndata.io import read_elem

    return read_elem(element) if isinstance(element, h5py.Group | h5py.Dataset) else element


def _members(mapping: Any) -> Elements:
    attributes = mapping.attrs if _is_group(mapping) else {}
    if layout := NUMBERED.get((attributes.get("encoding-type"), attributes.get("encoding-version"))):
        names, prefix = _loaded(mapping[layout[0]]), layout[1]
        return {str(name): mapping[f"{prefix}_{place}"] for place, name in enumerate(names)}
    return {str(name): member for name, member in mapping.items() if name is not None}


def _frame(frame: Any) -> tuple[list[str], Elements]:
    """The index, and the columns unread: one of them may be in an encoding that anndata does not know."""
    if not _is_group(frame) or "__categories" in frame:  # in memory, or as anndata 0.7 and earlier wrote it
        import pandas as pd

        frame = pd.DataFrame(_loaded(frame))
        return list(map(str, frame.index)), _members(frame)
    columns = _members(frame)
    index = columns.pop(frame.attrs["_index"] if "_index" in frame.attrs else list(columns)[frame.attrs["df:index"]])
    order = frame.attrs.get("column-order", columns)
    return list(map(str, _loaded(index))), {name: columns.get(name, index) for name in order}


def _size(element: Any) -> tuple[int, int, int]:
    """Rows, columns and stored values, without reading them. A frame in a file may state no rows."""
    attributes = getattr(element, "attrs", {})
    if "shape" in attributes:
        return int(attributes["shape"][0]), int(attributes["shape"][1]), element["data"].size
    shape = getattr(element, "shape", attributes.get("df:shape", (0, len(attributes.get("column-order", ())))))
    return int(shape[0]), int(np.prod(shape[1:])), getattr(element, "nnz", 0)
