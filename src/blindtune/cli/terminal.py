"""Results to stdout, messages to stderr. Users' text stays text: no markup, and no control characters."""

import re
import sys
from collections.abc import Sequence

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def show(text: str) -> None:
    print(plain(text))


def say(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
