"""A period report's output is kept, and printed again while nothing that it rests on has changed.

That is the setting, which is hashed, the quarter hour, and every file and folder that the run looked at.
Checking them imports next to nothing.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

from tokenbook.cli.console import Said
from tokenbook.usage.folders import data_folder
from tokenbook.usage.looks import Looks, are_replies_same, first_moved, stamp_of

TYPE_CHECKING = False  # `typing` takes as long to import as a small home takes to check.
if TYPE_CHECKING:
    from typing import Any

COMMANDS = ("daily", "weekly", "monthly")
_QUARTER_SECONDS = 900  # Every zone's day begins on a quarter hour.
_LARGEST_OUTPUT = 4 * 2**20
_SEAL_BYTES = 16
_FOLDER = "-answers"


class Keeper:
    """For the command line of this process."""

    def __init__(self) -> None:
        self._setting = _setting()
        self._ledger = _usual_ledger()
        self._file = os.path.join(self._ledger + _FOLDER, self._seal(b"").hex()[0])  # So at most 16.
        self.is_worthwhile = True  # Whether to keep this run's answer.

    def recall(self) -> Said | None:
        try:
            with open(self._file, "rb") as file:
                seal, body = file.read(_SEAL_BYTES), file.read()
        except OSError:
            return None
        if seal != self._seal(body):
            return None
        said: Said | None
        quarter, stamps, replies, said = marshal.loads(body)
        if quarter != _quarter(time.time_ns()):
            return None
        if (moved := first_moved(stamps)) is not None:
            if not stamp_of(self._ledger):
                forget()
                return None
            # An agent may be at work, and keeping would only slow each run. Wait until both files rest.
            self.is_worthwhile = False
            self._write((quarter, {path: stamp_of(path) for path in (moved, self._ledger)}, {}, None))
            return None
        return said if are_replies_same(replies) else None

    def keep(self, said: Said, looks: Looks) -> None:
        if looks.is_spoiled or self._ledger not in looks.databases or len(said[0]) > _LARGEST_OUTPUT:
            return
        for path in (*_zone_files(), *_code_files()):
            looks.at_file(path)
        quarter = _quarter(looks.began)
        if looks.are_enough and quarter == _quarter(time.time_ns()) and self._setting == _setting():
            # The log that was written last is the likeliest to change, and ends the check.
            stamps = sorted(looks.stamps.items(), key=lambda item: item[1][0] if item[1] else 0, reverse=True)
            self._write((quarter, dict(stamps), looks.replies, said))

    def _write(self, content: tuple[Any, ...]) -> None:
        body = marshal.dumps(content)
        try:
            os.makedirs(os.path.dirname(self._file), mode=0o700, exist_ok=True)
            # The seal also tells a file that is torn, or that two runs wrote at once.
            with open(self._file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(self._seal(body) + body)
        except OSError:
            return

    def _seal(self, body: bytes) -> bytes:
        """Variables hold secrets, so only this hash of them is stored."""
        from xxhash import xxh3_128_digest

        return xxh3_128_digest(self._setting + body)


keeper: Keeper | None = None  # Only where the process is ours.


def recall(words: list[str]) -> Said | None:
    global keeper
    if (words and words[0] not in COMMANDS and not words[0].startswith("-")) or "_ARGCOMPLETE" in os.environ:
        return None
    keeper = Keeper()
    return keeper.recall()


def forget() -> None:
    """What is deleted from the ledger must not live on here."""
    from shutil import rmtree

    rmtree(_usual_ledger() + _FOLDER, ignore_errors=True)


def _usual_ledger() -> str:
    """Reading config.toml takes too long. If it moves the ledger, nothing is kept."""
    return os.path.abspath(os.environ.get("TOKENBOOK_STORE_PATH") or os.path.join(data_folder(), "events.db"))


def _quarter(nanoseconds: int) -> int:
    return nanoseconds // 10**9 // _QUARTER_SECONDS


def _setting() -> bytes:
    program = sys.version, sys.executable, __file__, sys.flags, sys.argv[1:]
    user = (os.uname(), os.geteuid(), os.getgroups()) if hasattr(os, "geteuid") else ()
    zone = time.tzname, time.timezone, time.altzone
    terminals = [os.isatty(stream) and _columns(stream) for stream in (1, 2)]
    try:
        folder = os.getcwd()
    except OSError:  # It has been deleted.
        folder = ""
    return ascii((program, user, zone, terminals, folder, sorted(os.environ.items()))).encode()


def _columns(stream: int) -> int | None:
    try:
        return os.get_terminal_size(stream).columns
    except OSError:
        return None


def _zone_files() -> list[str]:
    """The C library reads these, unseen."""
    name = os.environ.get("TZ", "").lstrip(":")
    folders = os.environ.get("TZDIR"), "/usr/share/zoneinfo"
    return ["/etc/localtime", *(os.path.join(folder, name) for folder in folders if folder and name)]


def _code_files() -> list[str]:
    ours = (m for name, m in list(sys.modules.items()) if name.split(".")[0] not in sys.stdlib_module_names)
    return [file for module in ours if (file := getattr(module, "__file__", None))]
