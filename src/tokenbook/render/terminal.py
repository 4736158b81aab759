"""A page for a terminal of any width."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import NamedTuple

from tokenbook.render.page import Column, Drawing, Page, Table, Text
from tokenbook.render.text import bar, cut_apart, cut_list, fold, plain, width_of, wrap

STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_GAP = 2
_SHORTEST_BAR, _LONGEST_BAR = 6, 24
_ROOM_TO_GROW = 8  # What a cut column or a bar should gain before exact figures are worth their room.


class Screen(NamedTuple):
    width: int = 80
    color: bool = False

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if self.color and style and text.strip() else text


def to_terminal(page: Page, screen: Screen) -> str:
    title, subtitle = plain(page.title), plain(page.subtitle)
    if width_of(title) + _GAP + width_of(subtitle) <= screen.width:
        parts = [[f"{screen.paint(title, 'bold')}  {screen.paint(subtitle, 'dim')}".rstrip()]]
    else:
        parts = [[*_wrap(Text(title, "bold"), screen), *_wrap(Text(subtitle, "dim"), screen)]]
    for block in page.blocks:
        if isinstance(block, Table):
            parts.append(list(_table(block, screen)) if block.rows else [])
        elif isinstance(block, Drawing):
            lines = block.draw(screen.width)
            parts.append(
                ["".join(screen.paint(plain(text), style) for text, style in line).rstrip() for line in lines]
            )
        else:
            parts.append(_wrap(block, screen))
    parts.append([line for note in page.footnotes for line in _wrap(note, screen)])
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _wrap(paragraph: Text, screen: Screen) -> list[str]:
    text = plain(paragraph.text)
    return [screen.paint(line, paragraph.style) for line in wrap(text, screen.width)]


class _Laid:
    """A column with its cells, the total row's last, and the widths that it could take."""

    def __init__(self, column: Column, table: Table, brief: bool) -> None:
        self.column = column
        cell = column.short if brief and column.short else column.cell
        self.cells = list(map(cell, table.rows))
        if not all(map(str.isprintable, self.cells)):
            self.cells = list(map(plain, self.cells))
        self.can_shorten = bool(column.short) and not brief
        if brief and column.least:
            self.cells = _distinct(self.cells, [plain(column.cell(row)) for row in table.rows])
        if table.totals is not None:
            first = "Total" if column is table.columns[0] else ""
            self.cells.append(cell(table.totals) if column.summed else first)
        widest = max(map(len if all(map(str.isascii, self.cells)) else width_of, self.cells))
        self.heading = [column.title]
        if brief and column.right and len(column.title) > widest + 3:
            self.heading = column.title.rsplit(" ", 1)
        heading_width = max(map(len, self.heading))
        self.most = max(widest, heading_width)
        self.width = min(self.most, max(column.least, heading_width)) if column.least else self.most
        if column.size:
            self.width, self.most = _SHORTEST_BAR, _LONGEST_BAR


def _distinct(brief: list[str], whole: list[str]) -> list[str]:
    """Two names that would shorten to the same stay whole."""
    meanings = Counter(dict(zip(whole, brief, strict=True)).values())
    return [short if meanings[short] == 1 else name for short, name in zip(brief, whole, strict=True)]


def _spare(laid: list[_Laid], width: int) -> int:
    return width + _GAP - sum(each.width + _GAP for each in laid)


def _fit(table: Table, width: int) -> list[_Laid]:
    """Exact figures if all columns fit so; else brief ones, without the columns that matter least."""
    laid = [_Laid(column, table, brief=False) for column in table.columns]
    if _spare(laid, width) < sum(min(each.most - each.width, _ROOM_TO_GROW) for each in laid):
        laid = [_Laid(each.column, table, brief=True) if each.column.right else each for each in laid]
    if _spare(laid, width) < 0:
        laid = [_Laid(each.column, table, brief=True) if each.can_shorten else each for each in laid]
    while _spare(laid, width) < 0 and (least_needed := max(each.column.drop for each in laid)):
        laid = [each for each in laid if each.column.drop != least_needed]
    # Names that say what a row is are shown whole before anything optional grows.
    spare = _spare(laid, width)
    for wanting in ([each for each in laid if not each.column.drop], laid):
        while spare > 0 and (growing := [each for each in wanting if each.width < each.most][:spare]):
            for each in growing:
                each.width += 1
            spare -= len(growing)
    for at, each in enumerate(laid):
        if each.can_shorten and each.width < each.most:  # A brief name says more than a cut one.
            laid[at] = _Laid(each.column, table, brief=True)
            laid[at].width = each.width
    return laid


def _table(table: Table, screen: Screen) -> Iterator[str]:
    laid = _fit(table, screen.width)
    names = [column for column in table.columns[1:] if column.least and not (column.drop or column.spills)]
    if stacked := _spare(laid, screen.width) < 0 and len(names) > 1:
        # Names that do not fit side by side go under their row, whole.
        table = table._replace(columns=[column for column in table.columns if column not in names])
        laid = _fit(table, screen.width)
    spilled = _spill(laid[-1], len(table.rows))
    rule = screen.paint("─" * (screen.width - max(_spare(laid, screen.width), 0)), "dim")
    columns = [_column(each, table, screen) for each in laid]
    upper, lower, *lines = map(str.rstrip, map((" " * _GAP).join, zip(*columns, strict=True)))
    if table.title:
        yield from _wrap(Text(table.title, "bold"), screen)
    yield from filter(None, (upper, lower))
    if stacked:
        yield from _under([column.title for column in names], "bold", screen)
    yield rule
    for row, line, rest in zip(table.rows, lines, spilled, strict=False):
        if line or not rest:
            yield line
        if rest:  # At the right, so that the rows' names stand clear.
            parts = fold(rest, screen.width - _GAP)
            indent = " " * (screen.width - max(map(width_of, parts)))
            yield from (indent + screen.paint(part, "dim") for part in parts)
        if stacked:
            yield from _under([column.cell(row) for column in names], "", screen)
    if table.totals is not None:
        yield from (rule, lines[-1])


def _spill(last: _Laid, rows: int) -> list[str]:
    """Takes out the cells that are too long for a column that spills. They go under their rows."""
    spilled = [
        cell if last.column.spills and width_of(cell) > last.width else "" for cell in last.cells[:rows]
    ]
    last.cells[:rows] = ["" if rest else cell for cell, rest in zip(last.cells, spilled, strict=False)]
    return spilled


def _under(names: list[str], style: str, screen: Screen) -> list[str]:
    lines = _wrap(Text(" · ".join(names), style), screen._replace(width=screen.width - _GAP))
    return [" " * _GAP + line for line in lines]


def _column(laid: _Laid, table: Table, screen: Screen) -> Iterator[str]:
    """Two lines of heading, then the cells, each as wide as the column."""
    column, width, cells, rows = laid.column, laid.width, laid.cells, table.rows
    if column.size:
        sizes = [column.size(row) for row in rows]
        full = column.full or max(sizes) or 1
        cells[: len(rows)] = [bar(size / full, width) for size in sizes]
    elif width < laid.most:
        cells = [cut_list(cell, width) for cell in cells] if column.listed else cut_apart(cells, width)
    if not column.repeats:
        cells = [cell if cell != above else "" for above, cell in zip(["", *cells], cells, strict=False)]
    style = column.style if screen.color else ""
    measure = len if column.size or all(map(str.isascii, chain(laid.heading, cells))) else width_of

    def padded(text: str, style: str) -> str:
        padding = " " * (width - measure(text))
        return padding + screen.paint(text, style) if column.right else screen.paint(text, style) + padding

    # One at a time, because a long table's padded cells would take more memory than its rows.
    body = islice(cells, len(rows))
    if style or measure is not len:
        shown = map(padded, body, repeat(style) if isinstance(style, str) else map(style, rows))
    else:
        shown = map(str.rjust if column.right else str.ljust, body, repeat(width))
    heading, total = ["", *laid.heading][-2:], cells[len(rows) :]
    return chain(map(padded, heading, repeat("bold")), shown, map(padded, total, repeat("bold")))
