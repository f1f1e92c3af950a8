"""Catalogues, which astropy reads, and cytometers' files, which FlowIO reads."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from blindtune.tables.frames import from_arrow
from blindtune.tables.table import Form, Table

CATALOGUES = {
    ".fits": "fits", ".fit": "fits", ".fts": "fits", ".ecsv": "ascii.ecsv",
    ".vot": "votable", ".votable": "votable", ".xml": "votable",
}  # fmt: skip
BOOKKEEPING = re.compile(
    r"(hdr-t|time.*|.*[ _-]time|(event|cell) ?[_.]?(#|n|no|num|number|count|index|id)?)", re.IGNORECASE
)


def ending(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def catalogue_cells(path: str | Path) -> pa.Table:
    """Masked cells are null, and an array in each row becomes one column for each of its places."""
    from astropy import table

    kind = CATALOGUES[ending(path)]
    options = {"fits": {"character_as_bytes": False}, "votable": {"use_names_over_ids": True}}.get(kind, {})
    catalogue = table.Table.read(path, format=kind, **options)
    catalogue.convert_bytestring_to_unicode()
    for name in [own for own in catalogue.colnames if catalogue[own].ndim > 1]:
        places = catalogue[name].reshape(len(catalogue), -1)
        catalogue.remove_column(name)
        for place in range(places.shape[1]):
            catalogue[f"{name}_{place + 1}"] = places[:, place]
    return pa.Table.from_pandas(catalogue.to_pandas(index=False), preserve_index=False)


def event_cells(path: str | Path) -> pa.Table:
    """A channel goes by its marker, where that tells it from the others."""
    import flowio

    events = flowio.FlowData(str(path))
    markers = [marker.strip() for marker in events.pns_labels]
    names = [
        own if own and markers.count(own) == 1 else name for own, name in zip(markers, events.pnn_labels, strict=True)
    ]
    return pa.table(list(np.ascontiguousarray(events.as_array().T)), names)


def read_catalogue(path: Path, form: Form) -> Table:
    return from_arrow(catalogue_cells(path), str(path), form)


def read_fcs(path: Path, form: Form) -> Table:
    table = from_arrow(event_cells(path), str(path), form)
    return replace(table, bookkeeping=tuple(filter(BOOKKEEPING.fullmatch, table.columns)))
