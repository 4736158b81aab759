"""Daily values as columns and as a sparkline, and a week's hours as shades."""

from collections.abc import Callable, Sequence
from math import ceil

from tokenbook.render.page import Text

_LEVELS = " ▁▂▃▄▅▆▇█"
_SHADES = "·░▒▓█"
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_HEIGHT = 8
_WIDEST_COLUMN = 5


def _peaks(values: Sequence[float], step: int) -> list[float]:
    return [max(values[start : start + step]) for start in range(0, len(values), step)]


def _eighths(value: float, top: float, height: int) -> int:
    return max(round(value / top * height * 8), 1) if value > 0 else 0


def sparkline(values: Sequence[float], width: int) -> str:
    peaks = _peaks(values, ceil(len(values) / width))
    return "".join(_LEVELS[_eighths(value, max(peaks), 1)] for value in peaks)


def week(values: Sequence[Sequence[float]], width: int) -> list[list[Text]]:
    """A line for each weekday, with its hours shaded by their quarter of the highest."""
    top, pitch = max(map(max, values)), min((width - 4) // 24, 2)

    def cell(value: float) -> Text:
        return (
            Text(_SHADES[ceil(value / top * 4)] * pitch, "cyan") if value else Text("·".ljust(pitch), "dim")
        )

    hours = "".join(f"{hour:<{3 * pitch}}" for hour in range(0, 24, 3))
    days = zip(_WEEKDAYS, values, strict=True)
    return [
        *([Text(f"{name} ", "dim"), *map(cell, day)] for name, day in days),
        [Text(f"    {hours}", "dim")],
    ]


def columns(
    values: Sequence[float],
    marked: Sequence[bool],
    dates: Sequence[str],
    label: Callable[[float], str],
    width: int,
) -> list[list[Text]]:
    """Where the days outnumber the columns, a column shows its highest day, so that no spike is lost."""
    top = max(values)
    ticks = {_HEIGHT: label(top), _HEIGHT // 2: label(top / 2), 0: label(0)}
    margin = max(map(len, ticks.values()))
    room = max(width - margin - 2, 1)
    step = ceil(len(values) / room)
    heights = [_eighths(value, top, _HEIGHT) for value in _peaks(values, step)]
    marks = _peaks(marked, step)
    pitch = min(room // len(heights), _WIDEST_COLUMN)
    thickness = max(pitch - 1, 1)

    def axis(level: int, line: str) -> Text:
        return Text(f"{ticks.get(level, ''):>{margin}} {line}", "dim")

    def cell(glyph: str, mark: float) -> Text:
        return Text((glyph * thickness).ljust(pitch), "yellow" if mark else "cyan")

    lines = []
    for level in range(_HEIGHT, 0, -1):
        glyphs = (_LEVELS[min(max(height - (level - 1) * 8, 0), 8)] for height in heights)
        lines.append([axis(level, "┤" if level in ticks else "│"), *map(cell, glyphs, marks)])
    spike = [Text("▲" * thickness, "yellow"), Text("─" * (pitch - thickness), "dim")]
    floor = (part for mark in marks for part in (spike if mark else [Text("─" * pitch, "dim")]))
    lines.append([axis(0, "└"), *floor])

    names = [date[5:] if len(dates) <= 366 else date[:7] for date in dates[::step]]
    every = ceil((len(names[0]) + 2) / pitch)
    every = 7 if step == 1 and 2 < every <= 7 else every
    below = "".join(name.ljust(every * pitch) for name in names[::every]).rstrip()
    lines.append(
        [Text(" " * (margin + 2) + (below if len(below) <= room else below.rpartition(" ")[0]), "dim")]
    )
    if step > 1:
        lines.append([Text(f"{'':{margin + 2}}Each column is the highest of {step} days."[:width], "dim")])
    return lines
