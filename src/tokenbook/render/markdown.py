"""A page as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from tokenbook.render.page import Drawing, Page, Table
from tokenbook.render.text import plain

# What starts markup, a mention or a bare link. A dollar sign before a digit is money, and starts no formula.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@]|\$(?!\d)|:(?=//)|(?<=www)\.")
_DRAWING_WIDTH = 80


def to_markdown(page: Page) -> str:
    parts = [f"## {escape(page.title)}", escape(page.subtitle)]
    for block in (*page.blocks, *page.footnotes):
        if isinstance(block, Table):
            parts += [block.title and f"### {escape(block.title)}", _table(block)] if block.rows else []
        elif isinstance(block, Drawing):
            lines = ("".join(plain(part.text) for part in line) for line in block.draw(_DRAWING_WIDTH))
            parts.append("\n".join(f"    {line}".rstrip() for line in lines))
        else:
            parts.append(escape(block.text))
    return "\n\n".join(filter(None, parts)) + "\n"


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", plain(text))


def _table(table: Table) -> str:
    columns = [column for column in table.columns if not column.size]
    lines = [
        [escape(column.title) for column in columns],
        ["--:" if column.right else ":--" for column in columns],
    ]
    lines += [[escape(column.cell(row)) for column in columns] for row in table.rows]
    if table.totals is not None:
        sums = [f"**{escape(column.cell(table.totals))}**" if column.summed else "" for column in columns[1:]]
        lines.append(["**Total**", *sums])
    return "\n".join(map(table_line, lines))


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
