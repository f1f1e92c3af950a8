"""A report as a list of blocks, and those as Markdown or HTML. All text is escaped here, and only here."""

import base64
import html
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

STYLE = """
body{font:16px/1.5 system-ui,sans-serif;max-width:62em;margin:2em auto;padding:0 1em;color:#1a1a1a;background:#fff}
h2{margin-top:1.8em;border-bottom:1px solid #ddd}img{max-width:100%}
table{border-collapse:collapse;display:block;overflow-x:auto;font-size:.9em}
th,td{padding:.25em .7em;border-bottom:1px solid #ddd;text-align:left}th{background:#f4f4f4}
pre{background:#f6f6f6;padding:.8em;overflow-x:auto;font-size:.85em}
"""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Lead:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    file: str
    """One of ours, beside the report."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Code:
    language: str
    text: str


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    draw: Callable[[Any], None]
    """Fills a matplotlib Figure."""

    @property
    def file(self) -> str:
        return f"figure_{self.name}.png"

    @property
    def vector_file(self) -> str:
        return f"figure_{self.name}.svg"


Block = str | Heading | Lead | Link | Bullets | Grid | Code | Picture


def shown(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def settings_text(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in params.items()) or "nothing changed"


def escape(text: str) -> str:
    """An underscore inside a word means nothing to Markdown, and stays readable."""
    text = html.escape(" ".join(text.split()), quote=False)
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?= )", r"\\\g<0>", text)


def markdown(blocks: Sequence[Block], sources: Mapping[str, str]) -> str:
    """`sources` gives the address of each picture that has been drawn; the others are left out."""
    return "\n\n".join(filter(None, (_markdown(block, sources) for block in blocks))) + "\n"


def _markdown(block: Block, sources: Mapping[str, str]) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Lead(text):
            return f"**{escape(text)}**"
        case Link(text, file):
            return f"[{escape(text)}]({file})"
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Grid(header, rows):
            cells = ([escape(shown(cell)) for cell in row] for row in (header, ["---"] * len(header), *rows))
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case Code(language, text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}{language}\n{text.rstrip()}\n{fence}"
        case Picture(name, caption):
            return f"![{name}]({sources[block.file]})\n\n*{escape(caption)}*" if block.file in sources else ""
        case _:
            return escape(block)


def fragment(blocks: Sequence[Block], pictures: Mapping[str, bytes]) -> str:
    """`pictures` holds the SVG of each picture that has been drawn, under its `file`."""
    from markdown_it import MarkdownIt

    text = markdown(blocks, {name: name for name in pictures})
    body: str = MarkdownIt("commonmark", {"html": False}).enable("table").render(text)
    for name, svg in pictures.items():  # only now, as the parser would go through every character
        address = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
        body = body.replace(f'<img src="{name}"', f'<img src="{address}"')
    return body


def page(title: str, blocks: Sequence[Block], pictures: Mapping[str, bytes]) -> str:
    """One HTML file that needs no other."""
    body = fragment(blocks, pictures)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{STYLE}</style></head>\n<body>\n{body}</body></html>\n"
    )
