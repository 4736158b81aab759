"""Working directories from the lists that an agent keeps for all of its sessions.

Such a list changes all the time, so as a sidecar of every log it would have them all read again. But an
entry keeps its directory. So a list is a sidecar only of the logs that it has no entry for, and a
fingerprint changes when an entry comes or goes. This puts the module on the path of every run.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

_LARGEST_LIST = 512 * 2**20
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

Entries = Iterator[tuple[Any, Any]]  # A name in a log's path, and the directory that it stands for.
LookUp = tuple[str, Callable[[str], Entries], str]  # A list's path, what reads it, and the name to look for.


def awaited(look_ups: list[LookUp]) -> list[str]:
    return [file for file, _, _ in look_ups] if look_up(look_ups) is None else []


def look_up(look_ups: list[LookUp]) -> str | None:
    """None without an entry, and "" for an entry that names no directory."""
    for file, entries, name in look_ups:
        if name in (directories := listed(file, entries)):
            return directories[name]
    return None


def listed(file: str, entries: Callable[[str], Entries]) -> dict[str, str]:
    try:
        status = os.stat(file)
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        return _load(file, entries, stamp) if status.st_size <= _LARGEST_LIST else {}
    except OSError:
        return {}


def listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


@lru_cache(maxsize=256)
def _load(path: str, entries: Callable[[str], Entries], stamp: tuple[int, ...]) -> dict[str, str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read()
    directories = {}
    with suppress(*MALFORMED):  # The totals lack nothing without it.
        for name, directory in entries(text):
            if isinstance(name, str) and isinstance(directory, str):
                directories[name] = directory.encode(errors="replace").decode()
    return directories


def parsed(text: str) -> Any:
    import json

    return json.loads(text)


def objects(values: Iterable[Any]) -> Iterator[dict[str, Any]]:
    return (value for value in values if isinstance(value, dict))
