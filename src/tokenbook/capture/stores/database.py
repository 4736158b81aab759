"""The tables, and what both databases must do with them."""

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


def schema(uuid: str, json: str, storage: str = "") -> dict[str, str]:
    """By the name of what each statement makes. Additive: nothing that exists is changed."""
    sums = ", ".join(f"{name} {kind} NOT NULL" for name, kind in SUM_COLUMNS.items())
    tables = {
        "tokenbook_calls": f"""
            id {uuid} PRIMARY KEY, context_id {uuid} NOT NULL, parent_id {uuid}, kind text NOT NULL,
            provider text, model text, operation text, started_us bigint NOT NULL, finished_us bigint,
            state text NOT NULL DEFAULT 'pending', status integer, metrics {json}, job text, carried {json}
        """,
        "tokenbook_call_sums": f"{sums}, PRIMARY KEY ({_SUM_KEY})",
        "tokenbook_coverage": "id integer PRIMARY KEY, began_us bigint NOT NULL",
    }
    indexes = {
        "tokenbook_calls_by_time": "(started_us)",
        # Not `state = 'pending'`: PostgreSQL would then be free to scan this index to finalize one row.
        "tokenbook_calls_unfinished": "(started_us) WHERE finished_us IS NULL",
        "tokenbook_calls_by_job": "(job) WHERE job IS NOT NULL",
    }
    made = {name: f"CREATE TABLE IF NOT EXISTS {name} ({body}) {storage}" for name, body in tables.items()}
    for name, on in indexes.items():
        made[name] = f"CREATE INDEX IF NOT EXISTS {name} ON tokenbook_calls {on}"
    return made


MARK_COVERAGE = "INSERT INTO tokenbook_coverage VALUES (1, ?) ON CONFLICT DO NOTHING"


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
        """A read-only, repeatable-read transaction. Gives None if no recorder has made the tables."""

    @abstractmethod
    def close(self) -> None: ...
