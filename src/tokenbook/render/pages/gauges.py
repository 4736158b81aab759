"""How the limits report and the status line show a window."""

from datetime import datetime

from tokenbook.render.page import Row


def window_name(minutes: int) -> str:
    if minutes and not minutes % 1440:
        return f"{minutes // 1440}d"
    return f"{minutes}m" if minutes % 60 else f"{minutes // 60}h" if minutes else "?"


def alarm(percent: float) -> str:
    return "red" if percent > 80 else "yellow" if percent >= 50 else "green"


def used(row: Row) -> str:
    """Never 100% while some is left."""
    percent = row["used_percent"]
    return f"{min(round(percent), 99) if percent < 100 else round(percent)}%"


def seconds_between(earlier: datetime, later: datetime) -> float:
    return later.timestamp() - earlier.timestamp()  # Subtracting them would miss a change of the clocks.
