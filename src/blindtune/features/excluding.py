"""`data.exclude`: names, and patterns such as `MT-*`."""

from fnmatch import fnmatchcase

from blindtune.errors import InputError, listing
from blindtune.tables.table import Table


def excluded_names(table: Table, entries: list[str]) -> tuple[list[str], list[str]]:
    """The entries with each pattern replaced by the columns or genes that it matches, and a note on each pattern.

    An entry that is a name, such as `size [cm]`, is no pattern. Letter case counts unless nothing then matches.
    """
    genes = table.counts.genes if table.counts and not table.reduced else []
    known, names, notes = dict.fromkeys([*table.columns, *genes]), [], []
    for entry in entries:
        if {*entry}.isdisjoint("*?[") or entry in known or table.find(entry):
            names.append(entry)
            continue
        matched = [name for name in known if fnmatchcase(name, entry)]
        matched = matched or [name for name in known if fnmatchcase(name.casefold(), entry.casefold())]
        if not matched:
            unused = table.counts and table.reduced
            remedy = 'The genes are used only under data.layer, such as "X"' if unused else "Correct or remove it"
            raise InputError(
                f"{table.source}: data.exclude: no column{' or gene' * bool(genes)} matches {entry!r}. {remedy}."
            )
        names += matched
        notes.append(f"data.exclude: {entry!r} matches {listing(matched)}.")
    return names, notes
