"""FCS files, versions 2.0 to 3.2. FlowIO parses the keywords, and applies each channel's gain and amplification."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, counted, listing
from blindtune.limits import check_shape
from blindtune.tables.frames import from_arrow
from blindtune.tables.parts import Part, choose_part
from blindtune.tables.table import Form, Table, plain_name, unique_names

BOOKKEEPING = re.compile(
    r"hdr-t|t[lm]sw|(.*[ -])?time ?(stamp|[lm]sw|\d|\(.*\))?"
    r"|(event|cell|sample|file|batch)[ .-]?(#|n|no|num|number|count|index|id|length)?|index|original id"
    r"|center|offset|width|residual|amplitude|bead ?dist|bc separation dist|mahalanobis dist"
)
"""Channels that time or number the events, or describe a mass cytometer's pulse, as `plain_name` gives them."""
BOOKKEEPING_TYPES = ("time", "index", "classification")
"""Values of $PnTYPE, in version 3.2."""
BYTE_ORDERS = {"1,2,3,4": "<", "1,2": "<", "4,3,2,1": ">", "2,1": ">"}
NUMBER_TYPES = {"F": "f", "D": "f", "I": "u"}


def read_fcs(path: Path, form: Form) -> Table:
    source, data_sets = str(path), _data_sets(path)
    parts = [Part(number, "", keywords.event_count) for number, (_, keywords) in enumerate(data_sets, 1)]
    part, unused = choose_part(parts, source, form, first=True)
    offset, data_set = data_sets[part.number - 1]
    check_shape(source, data_set.event_count, data_set.channel_count)
    data_set.events, misplaced = _events(path, offset, data_set)
    events = data_set.as_array()
    compensated = _compensate(events, data_set, source, form)

    # A channel goes by its marker, where that tells it from the others.
    channels, markers = ([name.strip() for name in names] for names in (data_set.pnn_labels, data_set.pns_labels))
    labels = [
        marker if marker and markers.count(marker) == 1 else name
        for marker, name in zip(markers, channels, strict=True)
    ]
    names = unique_names(labels)
    renamed = [name for name, label in zip(names, labels, strict=True) if name != label]
    repeats = [f"Channels that repeat a name are numbered: {listing(renamed)}."] if renamed else []
    bookkeeping = tuple(
        name
        for number, (name, *spellings) in enumerate(zip(names, labels, channels, strict=True), 1)
        if any(BOOKKEEPING.fullmatch(plain_name(spelling)) for spelling in spellings)
        or data_set.text.get(f"p{number}type", "").lower() in BOOKKEEPING_TYPES
    )
    table = from_arrow(pa.table(list(np.ascontiguousarray(events.T)), names), source, form)
    return replace(table, bookkeeping=bookkeeping, remarks=(*unused, *misplaced, *compensated, *repeats))


def _data_sets(path: Path) -> list[tuple[int, Any]]:
    """Where each begins in the file, and its keywords."""
    import flowio

    found, offset = [], 0
    while True:
        data_set = flowio.FlowData(str(path), only_text=True, ignore_offset_discrepancy=True, nextdata_offset=offset)
        found.append((offset, data_set))
        if (step := int(data_set.text.get("nextdata", 0))) <= 0:
            return found
        offset += step


def _events(path: Path, offset: int, data_set: Any) -> tuple[np.ndarray, list[str]]:
    """The stored values. FlowIO would read every channel in one type, where version 3.2 gives each its own."""
    text, numbers = data_set.text, range(1, data_set.channel_count + 1)
    order = BYTE_ORDERS.get(text["byteord"].strip())
    kinds = [NUMBER_TYPES.get(text.get(f"p{n}datatype", text["datatype"]).strip().upper()) for n in numbers]
    bits = [text[f"p{n}b"].strip() for n in numbers]
    if text.get("mode", "L").upper() != "L" or not order or None in kinds or {*bits} - {"8", "16", "32", "64"}:
        raise ValueError("its events are not a list of binary numbers of 8, 16, 32 or 64 bits. Export it as FCS 3.1")
    layout = np.dtype([("", f"{order}{kind}{int(width) // 8}") for kind, width in zip(kinds, bits, strict=True)])
    start, remarks = _data_start(data_set, data_set.event_count * layout.itemsize, data_set.file_size - offset)
    records = np.fromfile(path, layout, data_set.event_count, offset=offset + start)
    channels = []
    for name, limit in zip(layout.names or (), data_set.pnr_values, strict=True):
        values, used_bits = records[name], (int(limit) - 1).bit_length()
        if values.dtype.kind == "u" and used_bits < 8 * values.itemsize:  # the bits above $PnR are not data
            values = values & (2**used_bits - 1)
        channels.append(values)
    return np.column_stack(channels), remarks


def _data_start(data_set: Any, size: int, available: int) -> tuple[int, list[str]]:
    """The header and the keywords both say where the data lie. Many writers are off by one byte in one of them."""
    text, header = data_set.text, data_set.header
    stated = [(int(text.get("begindata", 0)), int(text.get("enddata", 0))), (header["data_start"], header["data_stop"])]
    errors = {span: abs(span[1] + 1 - span[0] - size) for span in stated if span[0]}
    for first, last in sorted(errors, key=errors.__getitem__):
        for start in (first, last + 1 - size) if errors[first, last] <= 1 else ():
            if start + size <= available and not header["text_start"] <= start <= header["text_stop"]:
                remark = f"The file misstates where its data lie. Read the {data_set.event_count:,} events of $TOT."
                return start, [remark] if any(errors.values()) else []
    raise ValueError(f"its data segment does not hold the {data_set.event_count:,} events that $TOT states")


def _compensate(events: np.ndarray, data_set: Any, source: str, form: Form) -> list[str]:
    """Undoes, in place, the light that each dye spills into other channels (FCS 3.1, $SPILLOVER)."""
    key = next((key for key in ("spillover", "spill") if data_set.text.get(key, "").strip()), None)
    if key is None:
        return ["Not compensated: $COMP does not name its channels."] if "comp" in data_set.text else []
    if not form.compensate:
        return [f"Not compensated, as {form.section}.compensate is false."]
    count, *cells = (cell.strip() for cell in data_set.text[key].split(","))
    channels = [name.strip() for name in data_set.pnn_labels]
    try:
        names = cells[: int(count)]
        spillover = np.array(cells[len(names) :], float).reshape(len(names), len(names))
        if np.array_equal(spillover, np.eye(len(names))):
            return []
        # Exports that are compensated already keep the keyword, and rename the channels.
        if absent := [name for name in names if name not in channels]:
            return [f"Not compensated: the spillover matrix names channels that the file lacks ({listing(absent)})."]
        places = list(map(channels.index, names))
        events[:, places] = np.linalg.solve(spillover.T, events[:, places].T).T
    except ValueError:
        raise InputError(
            f"{source}: its spillover matrix is malformed or singular. Set {form.section}.compensate = false."
        ) from None
    return [
        f"Compensated {counted(len(names), 'channel')} with the file's spillover matrix. "
        f"If they were compensated already, set {form.section}.compensate = false."
    ]
