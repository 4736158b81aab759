"""Names and numbers as text that is safe to show."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

_OUR_SYMBOLS = dict.fromkeys(map(ord, "…↳›✗▲▼×·━╸█▁▂▃▄▅▆▇"))
_CENT = Decimal("0.01")
_ROUNDING = Context(prec=60, rounding=ROUND_HALF_UP)


def plain(text: str) -> str:
    """Without control characters, escapes and direction marks: a name in a log can hold anything."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " * char.isspace() for char in text)


def width_of(text: str) -> int:
    """In terminal cells."""
    if text.isascii() or text.translate(_OUR_SYMBOLS).isascii():
        return len(text)
    from wcwidth import wcswidth  # Slow to import, and most tables have no name that needs it.

    return max(wcswidth(text), 0)


def wrap(text: str, width: int) -> list[str]:
    if (cells := width_of(text)) <= width:
        return [text]
    if cells == len(text):
        import textwrap

        return textwrap.wrap(text, width, break_on_hyphens=False)
    import wcwidth

    return wcwidth.wrap(text, width)


def fold(text: str, width: int) -> list[str]:
    """As `wrap`, but a `command` or a path stays whole if a line has room; else a path breaks at a slash."""
    lines = [""]
    for word in re.findall(r"`[^`]*`\S* *|\S+ *", text):
        for piece in _pieces(word, width):
            if lines[-1] and width_of(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]


def _pieces(word: str, width: int) -> list[str]:
    if width_of(word.rstrip()) <= width:
        return [word]
    parts = re.split(r"(?<=[/\\ ])", word)
    return [piece for part in parts for piece in ([part] if width_of(part) <= width else part)]


def cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    text = text[: max(width - 1, 0)]
    while text and width_of(text) >= width:
        text = text[:-1]
    return f"{text}…"


def cut_apart(names: Sequence[str], width: int) -> list[str]:
    """Names that would look alike when cut give up a part that they share instead."""
    shown = _cut_apart(set(names), width)
    return [shown[name] for name in names]


def _cut_apart(names: set[str], width: int) -> dict[str, str]:
    shown = {name: cut(name, width) for name in names}
    alike = defaultdict(list)
    for name, short in shown.items():
        alike[short].append(name)
    for group in (group for group in alike.values() if len(group) > 1):
        first, last = min(group), max(group)
        shared = next((at for at, char in enumerate(first) if char != last[at]), len(first))
        start = cut(first, max(width // 3, 2))
        if (room := width - width_of(start)) < 2:
            continue
        # As much of the ends as fits, but no less than from where they differ.
        begin = min(shared, max(max(map(len, group)) - room, len(start) - 1))
        ends = _cut_apart({name[begin:] for name in group}, room)
        shown |= {name: start + ends[name[begin:]] for name in group}
    return shown


def cut_list(text: str, width: int) -> str:
    """`a, b, c` becomes `a +2`."""
    items = text.split(", ")
    for kept in range(min(len(items), width), 0, -1):
        shorter = ", ".join(items[:kept]) + (f" +{len(items) - kept}" if kept < len(items) else "")
        if width_of(shorter) <= width:
            return shorter
    return cut(text, width)


def count(number: int) -> str:
    return f"{number:,}"


def short_count(number: int) -> str:
    """Three digits and a unit: 999, 1.20K, 34.5M."""
    if abs(number) < 1000:
        return str(number)
    size = float(number)
    for unit in "KMBT":
        size /= 1000
        for places, below in ((2, 9.995), (1, 99.95), (0, 999.5)):
            if abs(size) < below:
                return f"{size:.{places}f}{unit}"
    return f"{size:,.0f}T"


def dollars(amount: Decimal) -> str:
    if amount < 0:
        return f"-{dollars(-amount)}"
    cents = amount.quantize(_CENT, context=_ROUNDING)
    return "<$0.01" if amount and not cents else f"${cents:,}"


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def duration(seconds: float) -> str:
    """Its two largest units: 45s, 12m, 3h 05m, 2d 4h."""
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes}m" if minutes else f"{int(seconds)}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours < 48 else f"{hours // 24}d {hours % 24}h"


def bar(share: float, width: int) -> str:
    """At least a sliver for anything above zero."""
    whole, half = divmod(max(round(min(share, 1) * width * 2), share > 0), 2)
    return "━" * whole + "╸" * half


def gauge(share: float, width: int) -> str:
    """A bar that also shows how much is left."""
    return bar(share, width).ljust(width, "·")
