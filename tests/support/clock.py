from datetime import UTC, datetime


def on_the_day(clock, day=10):
    """A time in March 2026, from "12:30" or "12:30:05"."""
    return datetime(2026, 3, day, *map(int, clock.split(":")), tzinfo=UTC)
