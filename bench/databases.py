"""What the generators of other programs' SQLite files share."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def database(path: Path, schema: str) -> Iterator[Callable[..., None]]:
    """Gives `insert(table, *values)`, and leaves the file in write-ahead mode, as its agent would."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; {schema}")

        def insert(table: str, *values: object) -> None:
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

        yield insert
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


def protobuf(*fields: tuple[int, int | str | bytes]) -> bytes:
    """A message, from each field's number and value."""

    def varint(number: int) -> bytes:
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    message = b""
    for number, value in fields:
        if isinstance(value, int):
            message += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            message += varint(number << 3 | 2) + varint(len(data)) + data
    return message
