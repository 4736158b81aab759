"""A bundle's first two lines, which are plain text, so that a sync can pass over it without unpacking it."""

import json
import re
from typing import BinaryIO, NamedTuple

from tokenbook.ledger.query.senders import Edition
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.names import is_name
from tokenbook.usage.times import LATEST_MS

VERSION = 2
SUFFIX = ".tokenbook"
MAGIC = b"tokenbook bundle"
_MAX_LINE = 8192


class BundleError(TokenbookError):
    """Its message is the cause, to follow the file's name."""


class NewerBundleError(BundleError):
    pass


class Header(NamedTuple):
    machine: str
    ledger: str
    exported: int  # Unix milliseconds. Each export of a ledger has a later time than the one before.
    stamp: str  # The same for as long as the ledger has nothing new.
    seat: str = ""  # See `Notes.seat`. Version 1 has neither this nor `lacks`.
    lacks: str = ""

    version: int = VERSION  # Of the format. Records only gain fields, so an older one reads the same way.

    @property
    def edition(self) -> Edition:
        return Edition(self.machine, self.ledger, self.exported, self.seat, self.lacks)

    def encode(self) -> bytes:
        left_out = ("version", "seat", "lacks") if self.version == 1 else ("version",)
        facts = {name: value for name, value in self._asdict().items() if name not in left_out}
        return b"%s %d\n%s\n" % (MAGIC, self.version, json.dumps(facts).encode())


def read_header(file: BinaryIO) -> Header:
    first = file.readline(_MAX_LINE)
    if not (found := re.fullmatch(MAGIC + rb" (\d{1,9})\n", first)):
        cut = (MAGIC + b" ").startswith(first.rstrip(b"0123456789"))
        raise BundleError("it is cut short" if cut else "it is not a tokenbook bundle")
    if (version := int(found[1])) > VERSION:
        raise NewerBundleError(
            f"a newer tokenbook wrote it (format {version}; this one has {VERSION}). Upgrade tokenbook"
        )
    line = file.readline(_MAX_LINE)
    if not line.endswith(b"\n") and len(line) < _MAX_LINE:
        raise BundleError("it is cut short")
    try:
        header = Header(**json.loads(line), version=version)
    except (ValueError, TypeError, RecursionError):
        raise BundleError("it is damaged") from None
    is_sound = (
        tuple(map(type, header)) == (str, str, int, str, str, str, int)
        and version > 0
        and is_name(header.machine)
        and re.fullmatch(r"[0-9a-z]{1,32}", header.ledger)
        and 0 <= header.exported < LATEST_MS
    )
    if not is_sound:
        raise BundleError("it is damaged")
    return header
