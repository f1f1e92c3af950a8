"""Which table to read from a file that holds several."""

from collections.abc import Sequence
from typing import NamedTuple

from blindtune.errors import InputError, counted, listing
from blindtune.limits import MIN_ROWS
from blindtune.tables.table import Form


class Part(NamedTuple):
    number: int
    name: str
    rows: int

    def __str__(self) -> str:
        return f"{self.number} ({', '.join(filter(None, [self.name, counted(self.rows, 'row')]))})"


def choose_part(parts: Sequence[Part], source: str, form: Form, first: bool = False) -> tuple[Part, tuple[str, ...]]:
    """The one that the `sheet` key names or numbers, or else the only one large enough to search.

    With `first`, the first of several large ones will do. A remark names the others.
    """
    if not parts:
        raise InputError(f"{source}: it holds no table.")
    if form.sheet is None:
        least = min(MIN_ROWS, max(part.rows for part in parts))
        found = [part for part in parts if part.rows >= least][: 1 if first else None]
    else:
        found = [part for part in parts if form.sheet.casefold() in (part.name.casefold(), str(part.number))]
    if len(found) != 1:
        problem = "it holds several tables" if found else f"there is no table {form.sheet!r}"
        choices = listing(map(str, parts), 25)
        raise InputError(f"{source}: {problem}. Set {form.section}.sheet to the number or name of one: {choices}.")
    others = [str(part) for part in parts if part != found[0]]
    remark = f"Read table {found[0]}. Not used: {listing(others)}. {form.section}.sheet picks another."
    return found[0], (remark,) if others else ()
