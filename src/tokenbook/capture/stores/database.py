"""What both databases must do with the tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from tokenbook.capture.sums import ADDED, KEYS, TEXTS, Sum

Row = tuple[Any, ...]
Execute = Callable[[str, Sequence[object]], list[Row]]  # Parameters are written `?`.

CALL_COLUMNS = {
    "id": "uuid", "context_id": "uuid", "parent_id": "uuid", "kind": "text", "provider": "text",
    "model": "text", "operation": "text", "started_us": "bigint",
}  # fmt: skip
ENDING_COLUMNS = {
    "kind": "text", "state": "text", "finished_us": "bigint", "status": "integer", "metrics": "jsonb",
    "job": "text", "carried": "jsonb",
}  # fmt: skip
SUM_COLUMNS = {name: "text" if name in TEXTS else "bigint" for name in ("quarters", *Sum._fields)}
_SUM_KEY = ", ".join(("quarters", *KEYS))


def add_to_sums(least: str, greatest: str) -> str:
    """The end of an INSERT into the sums."""
    old = "tokenbook_call_sums"
    return f"""
        ON CONFLICT ({_SUM_KEY}) DO UPDATE SET
            first_us = {least}({old}.first_us, excluded.first_us),
            last_us = {greatest}({old}.last_us, excluded.last_us),
            prompt = {greatest}({old}.prompt, excluded.prompt),
            {", ".join(f"{name} = {old}.{name} + excluded.{name}" for name in ADDED)}
    """


class Database(ABC):
    """One connection, opened when it is needed and again after any failure. Raises DatabaseError."""

    name: str  # Fit to print.

    @abstractmethod
    def write(self, calls: Sequence[Row], endings: Sequence[Row], sums: Sequence[Row]) -> bool:
        """One synced transaction, safe to repeat. A call is CALL_COLUMNS, an ending an id and ENDING_COLUMNS.

        `sums` are those of all the endings. So if one is for a row that is not pending, nothing at all is
        written, and the result is False.
        """

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Execute | None]:
        """A read-only, repeatable-read transaction. Gives None if no recorder has made the tables.

        Only a writable database is upgraded, so what is read may be of any version up to this release's.
        """

    @abstractmethod
    def close(self) -> None: ...
