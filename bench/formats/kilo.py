from collections.abc import Iterable
from pathlib import Path

from bench.formats import Session, opencode


def write(home: Path, sessions: Iterable[Session]) -> None:
    opencode.write(home, sessions, "kilo")
