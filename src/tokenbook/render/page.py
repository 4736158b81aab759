"""How a report is laid out, for the terminal, Markdown and CSV alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

Row = Mapping[str, Any]  # Of a report, its totals, or made up for one table.
Cell = Callable[[Row], str]


class Column(NamedTuple):
    title: str
    cell: Cell
    right: bool = False
    short: Cell | None = None  # A briefer form, for a narrow terminal.
    drop: int = 0  # When columns do not fit, those with the highest go first, together. 0 stays.
    least: int = 0  # The width that its cells may be cut to. 0 never cuts.
    summed: bool = False  # Whether the total row has a cell here.
    style: str | Cell = ""  # One of terminal.STYLES.
    repeats: bool = True  # False leaves a cell blank under an equal one, in a terminal.
    size: Callable[[Row], float] | None = None  # Makes it a bar, as long as this is against the largest.
    full: float = 0  # The size of a full bar, if not the largest.
    listed: bool = False  # Its cells are lists with commas, which are cut between items.
    spills: bool = False  # The last column: it needs only `least`, and longer cells go under their row.


class Table(NamedTuple):
    columns: Sequence[Column]
    rows: Sequence[Row]
    totals: Row | None = None
    title: str = ""


class Text(NamedTuple):
    """A paragraph, wrapped to the terminal."""

    text: str
    style: str = ""


class Drawing(NamedTuple):
    """Given a width, lines that are each a list of Texts."""

    draw: Callable[[int], list[list[Text]]]


class Page(NamedTuple):
    title: str
    subtitle: str
    blocks: Sequence[Table | Text | Drawing]
    footnotes: Sequence[Text] = ()
    fields: Sequence[str] = ()  # The keys of the report's rows that CSV holds. New ones go at the end.
    records: Iterable[Row] | None = None  # What CSV holds, if not the report's rows.
    newest_last: bool = True  # On a screen that is too short, its first rows give way; otherwise its end.
