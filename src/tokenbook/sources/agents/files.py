"""Files as several agents use them."""

import re
from collections.abc import Collection, Iterator
from typing import TypeVar
from urllib.parse import unquote

from tokenbook.sources.jsonl import Lines, open_log
from tokenbook.sources.log import Log

Row = TypeVar("Row")


def all_rows(log: Log, path: str, shape: type[Row], kinds: Collection[str] | None = None) -> Iterator[Row]:
    """Of the log or of a sidecar, from the first line on at every read, unlike `Log.rows`."""
    with open_log(path) as file:
        for rows in Lines(shape, kinds, log.reject).batches(file):
            yield from rows


def path_of(uri: str) -> str:
    """Of a `file://` URI, or of the path within any other. A Windows drive has a slash before it there."""
    path = unquote(uri.removeprefix("file://"))
    return path[1:] if re.match("/[A-Za-z]:", path) else path
