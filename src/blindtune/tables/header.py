"""Where a table starts among the first rows of a text file or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from blindtune.errors import InputError
from blindtune.tables.numbers import MISSING, is_number_text
from blindtune.tables.table import Form, column_names, plain_name

HEAD_ROWS = 200
NOT_FEATURES = re.compile(
    r"id|index|idx|row|row (number|num|no|names?)|rownames?|unnamed: \d+|index level \d+|date"
    r"|labels?|class(es)?|targets?|clusters?|(class|true|cluster|target) label"
)
"""Names, as `plain_name` gives them, of columns that number, date or classify the rows."""


@dataclass(frozen=True)
class Start:
    names: list[str]
    first_row: int
    """The index of the first row below the header."""
    remarks: tuple[str, ...]


def find_start(rows: list[list[str]], form: Form, source: str) -> Start:
    rows = [[cell.strip() for cell in row] for row in rows]
    used = [(index, row) for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{source}: the file is empty.")
    # Titles are narrower than the table, or mostly blank. Ties go to the later rows, which are data.
    width = Counter(len(row) for _, row in reversed(used)).most_common(1)[0][0]
    filled = sorted(sum(map(bool, row)) for _, row in used if len(row) == width)
    usual = filled[len(filled) // 2]

    def opens_table(row: list[str]) -> bool:
        names_a_column = any(plain_name(cell) in map(plain_name, form.expected) for cell in row if cell)
        wide = len(row) >= width - 1 and 2 * sum(map(bool, row)) > usual
        return wide or (names_a_column and len(row) > 1)

    position = next(position for position, (_, row) in enumerate(used) if opens_table(row))
    # A title with a comma or two in it can pass for the header of a narrow table.
    while position + 1 < len(used) and len(used[position][1]) != width and _all_words(used[position + 1][1]):
        position += 1
    index, first = used[position]
    body = [row for _, row in used[position + 1 :] if len(row) == width]
    remarks = (f"Skipped {position} title line{'s' * (position > 1)} above the table.",) if position else ()
    if form.header or (form.header is None and _is_header(first, body, form, source)):
        return Start(column_names(_fit_width(first, width, body, source), source), index + 1, remarks)
    names = [f"column_{number}" for number in range(1, width + 1)]
    return Start(names, index, (*remarks, f"No header: the columns are named {names[0]} to {names[-1]}."))


def _all_words(row: list[str]) -> bool:
    return any(row) and not any(map(is_number_text, row))


def _fit_width(header: list[str], width: int, body: list[list[str]], source: str) -> list[str]:
    if len(header) == width - 1:  # rows that end in a delimiter, or R's unnamed row names
        return ["", *header] if any(row[-1] for row in body) else [*header, ""]
    if len(header) < width or any(header[width:]):
        raise InputError(
            f"{source}: the header has {len(header)} names but the rows have {width} cells. "
            "Decimal commas need quotes or another delimiter."
        )
    return header[:width]


def _is_header(first: list[str], body: list[list[str]], form: Form, source: str) -> bool:
    if not body or len(first) != len(body[0]):
        return True
    generic = [name for name in form.expected if not re.fullmatch(r"column_\d+", name)]
    if {plain_name(cell) for cell in first} & set(map(plain_name, generic)):
        return True
    over_numbers = [
        index for index in range(len(first)) if 2 * sum(is_number_text(row[index]) for row in body) > len(body)
    ]
    cells = [first[index] for index in over_numbers]
    words = sum(not is_number_text(cell) and cell.lower() not in MISSING for cell in cells)
    if not cells or words or any(NOT_FEATURES.fullmatch(plain_name(cell)) for cell in first):
        return True
    names = [cell for cell in cells if cell]
    if len(names) > 1 and names == list(map(str, range(len(names)))) and not any(map(_rises, body)):
        return True  # as pandas names the columns of an array
    unnamed_first = not first[0] and all(row[0] for row in body)
    if unnamed_first or _stands_out(names, [[row[index] for index in over_numbers] for row in body]):
        raise InputError(
            f"{source}: the first row holds numbers, which could be data or column names. "
            f"Set {form.section}.header to true or false."
        )
    return False


def _stands_out(first: list[str], body: list[list[str]]) -> bool:
    """Years, doses and wavelengths run in order, unlike the rows below them."""
    in_order = len(first) > 2 and (_rises(first) or _rises(first[::-1]))
    return in_order and not any(_rises(row) or _rises(row[::-1]) for row in body)


def _rises(cells: list[str]) -> bool:
    try:
        return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells))
    except ValueError:
        return False
