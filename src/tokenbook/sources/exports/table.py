"""An exported table, also after a spreadsheet has saved it again. Columns are found by name."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from tokenbook.sources.exports import cells
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.spelling import plural

MAX_BYTES = 256 * 2**20
MAX_TITLE_LINES = 100
_LONGEST_VALUE = 64
_LONGEST_HEADER = 2**14
_SEPARATORS = ",;\t|"
_SUM = re.compile(r"(?i)(grand |sub)?(totals?|sum):?")


class ExportError(TokenbookError):
    """The file cannot be read with certainty."""


class Kind(NamedTuple):
    """What a column holds."""

    meanings: Callable[[str], Mapping[str, Any]]
    noun: str
    example: str
    conventions: tuple[str, str] = (cells.POINT, cells.COMMA)


COUNT = Kind(cells.counts, "a whole number from 0 to 10^12", "1234567")
DOLLARS = Kind(cells.amounts, "an amount of dollars up to a million", "1234.50")
TIME = Kind(cells.moments, "a date from 2000 to 2199", "2026-01-31", (cells.DAY_FIRST, cells.MONTH_FIRST))
TEXT = None


class Layout(NamedTuple):
    title: str
    required: Mapping[str, Kind | None]
    optional: Mapping[str, Kind | None] = {}


class Row(NamedTuple):
    line: int
    values: dict[str, Any]  # By the layout's name, for the columns that the file has.
    texts: dict[str, str]


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return text_of(path, file.read(MAX_BYTES + 1))
    except OSError as error:
        raise ExportError(f"Cannot read {path}: {error.strerror}.") from None


def text_of(path: str, data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise ExportError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB. Export a shorter range.")
    if data.startswith(b"PK\3\4"):
        raise ExportError(f"{path} is a workbook or a ZIP archive. Save the table as CSV.")
    return data.decode(json.detect_encoding(data), "replace")


def read_table(path: str, text: str, layouts: Sequence[Layout], expected: str) -> tuple[Layout, list[Row]]:
    """The layout that the header fits, and the rows. `expected` names the layouts in an error."""
    lines = io.StringIO(text, newline=None)
    layout, separator, above, header = _find_header(path, lines, layouts, expected)
    kinds = {**layout.required, **layout.optional}
    places = {name: header.index(_plain(name)) for name in kinds if _plain(name) in header}
    if twice := [name for name in places if header.count(_plain(name)) > 1]:
        raise ExportError(f"{path}, line {above}: two columns are called {twice[0]}. Remove one.")
    rows = []
    for line, row in _records(path, lines, separator, above):
        first = next(filter(None, row), "")
        if not first.strip("-=") or first.startswith("#") or _SUM.fullmatch(first):
            continue
        if _plain(first) in header and list(map(_plain, row)) == header:  # Two exports, one after the other.
            continue
        if any(row[len(header) :]) or len(row) <= max(places.values()):
            raise ExportError(
                f"{path}, line {line}: it has {plural(len(row), 'cell')}, and the header {len(header)}. "
                f"The line is cut short, or a cell that holds {separator!r} lacks its quotes."
            )
        texts = {name: row[place] for name, place in places.items()}
        rows.append(Row(line, dict(texts), texts))
    _convert(path, rows, {name: kind for name in places if (kind := kinds[name])}, separator)
    return layout, rows


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def _find_header(
    path: str, lines: io.StringIO, layouts: Sequence[Layout], expected: str
) -> tuple[Layout, str, int, list[str]]:
    """Leaves `lines` after the header."""
    best, lack = (1, 0), f"is not {expected}: no line names the columns of one"
    wanted = [(layout, {_plain(name): name for name in layout.required}) for layout in layouts]
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
            header = list(map(_plain, names))
            for layout, required in wanted:
                missing = [name for plain, name in required.items() if plain not in header]
                if not missing:
                    return layout, separator, number, header
                if (fit := (len(required) - len(missing), -len(missing))) > best:
                    best = fit
                    lack = f"looks like {layout.title}, but line {number} lacks {', '.join(missing)}"
    raise ExportError(f"{path} {lack}.")


def _records(path: str, lines: io.StringIO, separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(map(_trimmed, lines), delimiter=separator, skipinitialspace=True, strict=True)
    start = above + 1
    try:
        for row in reader:
            yield start, [unicodedata.normalize("NFKC", cell).strip() for cell in row]
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise ExportError(f"{path}, line {start}: {error}. Check its quotes, or export again.") from None


def _trimmed(line: str) -> str:
    return line.rstrip(" \n") + "\n"


def _convert(path: str, rows: list[Row], kinds: Mapping[str, Kind], separator: str) -> None:
    """A file keeps to one convention, so a cell that fits only one settles what the others mean."""
    meanings = {name: cache(kind.meanings) for name, kind in kinds.items()}
    settled: dict[tuple[str, str], tuple[str, int]] = {}
    undecided = []

    def error(row: Row, name: str, trouble: str) -> ExportError:
        return ExportError(
            f"{path}, line {row.line}: {name} is {row.texts[name][:_LONGEST_VALUE]!r}, which {trouble}. "
            f"Use the file as it was exported, or write the column like {kinds[name].example}."
        )

    for row in rows:
        for name, kind in kinds.items():
            text = row.texts[name]
            if len(text) > _LONGEST_VALUE or not (found := meanings[name](text.lower())):
                raise error(row, name, f"is not {kind.noun}")
            (convention, row.values[name]), *others = found.items()
            if not others:
                first, line = settled.setdefault(kind.conventions, (convention, row.line))
                if first != convention:
                    raise error(row, name, f"has {convention}, while line {line} has {first}")
            elif others[0][1] != row.values[name]:
                undecided.append((row, name, found))
    for row, name, found in undecided:
        if choice := settled.get(kinds[name].conventions):
            row.values[name] = found[choice[0]]
        elif not (separator == "," and kinds[name] is DOLLARS and "," not in row.texts[name]):  # As exported.
            raise error(row, name, f"can be read with {' or with '.join(found)}")
