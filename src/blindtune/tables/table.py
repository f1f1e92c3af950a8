"""A table as it was read: cells not yet interpreted, and where each row came from."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from blindtune.errors import InputError, suggest

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Form:
    """What the user has said about a file's form. Whatever is None is told from the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    obsm: str | None = None
    layer: str | None = None
    counts: bool | None = None
    """Whether a matrix holds counts. If not, it becomes ordinary columns."""
    compensate: bool = True
    genes_only: bool = True
    """Whether an AnnData's antibodies and other feature types are left out."""
    new_rows: bool = False
    """Whether `obsm` and `layer` are a study's choices, of which a new file needs only one."""
    keep_empty_rows: bool = False
    """Whether a line of nothing but delimiters is a row. A blank line never is."""
    section: str = "data"
    """The run file's section that holds these keys, for messages."""
    expected: tuple[str, ...] = ()
    """Column names that the user has mentioned, which mark a row as the header."""


@dataclass(frozen=True)
class Counts:
    """A wide, sparse part of a table, such as cells by genes."""

    matrix: "csr_array"
    genes: list[str]

    @property
    def is_scaled(self) -> bool:
        """Whether the genes were centred, so that a value above 0 no longer means that a cell has the gene."""
        return bool((self.matrix.data < 0).any())


@dataclass(frozen=True)
class Table:
    source: str
    columns: dict[str, pa.ChunkedArray]
    form: Form = field(default_factory=Form)
    lines: np.ndarray | None = None
    """The first line of each row, from 1, for files that have lines."""
    line_counts: np.ndarray | None = None
    remarks: tuple[str, ...] = ()
    index: str | None = None
    """The column that the source itself names its rows by."""
    reduced: bool = False
    """Whether the columns `column_1`, ... are an embedding, as AnnData's `obsm` holds them."""
    counts: Counts | None = None
    """The expression. It is scaled only where the source holds no other."""
    scaled: Counts | None = None
    """The scaled matrix that gives the features, where `counts` comes from another part of the source."""
    bookkeeping: tuple[str, ...] = ()
    """Columns that an instrument adds about its own working, such as the time of an event."""
    annotations: tuple[str, ...] = ()
    """Columns that the format keeps apart from the measurements, as AnnData does in `obs`."""
    units: dict[str, str] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.counts.matrix.shape[0] if self.counts else len(next(iter(self.columns.values()), ()))

    def place(self, row: int, column: str) -> str:
        where = f"row {row} (from 0)" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}: {where}, column {column!r}"

    def find(self, name: str) -> str | None:
        """The column of that name; letter case and stray spaces count only where they must."""
        if name in self.columns:
            return name
        alike = [own for own in self.columns if plain_name(own) == plain_name(name)]
        if len(alike) > 1:
            raise InputError(f"{self.source}: {name!r} could be {alike[0]!r} or {alike[1]!r}. Write it exactly.")
        return alike[0] if alike else None

    def require(self, name: str, key: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.source}: {key}: there is no column {name!r}. {suggest(name, self.columns)}")
        return found

    def texts(self, column: str) -> list[str]:
        return ["" if cell is None else str(cell) for cell in self.columns[column].to_pylist()]


def numbered(count: int) -> list[str]:
    return [f"column_{number}" for number in range(1, count + 1)]


def unique_names(names: Iterable[str]) -> list[str]:
    """Genes and channels may repeat a name. The second becomes NAME-1, as in scanpy."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def column_names(header: list[str], source: str) -> list[str]:
    """Stripped, and with a blank name filled in as pandas does it."""
    names = [name.strip() or f"Unnamed: {index}" for index, name in enumerate(header)]
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"{source}: two columns are named {name!r}. Rename one.")
        seen.add(name)
    return names
