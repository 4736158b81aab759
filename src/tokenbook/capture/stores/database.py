"""What both databases must do with the tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

Row = tuple[Any, ...]
Execute = Callable[[str, Sequence[object]], list[Row]]  # Parameters are written `?`.

CALL_COLUMNS = (
    "id", "context_id", "parent_id", "kind", "provider", "model", "operation", "started_us", "labels", "hold",
    "meters",
)  # fmt: skip
ENDING_COLUMNS = ("kind", "state", "finished_us", "status", "metrics", "job", "carried", "kept", "settled")


def marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


class Database(ABC):
    """One connection, opened when it is needed and again after any failure. Raises DatabaseError."""

    name: str  # Fit to print.
    version = 0  # Of the tables, as the latest snapshot found them.

    @abstractmethod
    def write(
        self, calls: Sequence[Row], endings: Sequence[Row], sums: Sequence[Row], charges: Sequence[Row]
    ) -> list[str] | None:
        """One synced transaction, safe to repeat. A call is CALL_COLUMNS, an ending an id and ENDING_COLUMNS.

        Returns the ids of the calls that have no row after all, which a trigger can cause.
        `sums` are those of all the endings. So if one is for a row that is not pending, nothing at all is
        written, and the result is None. Likewise for `charges`, each a meter, a value, an amount to add and a
        limit or None: if a total would pass its limit, or the meter of one with a limit is not up to date.
        """

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Execute | None]:
        """A read-only, repeatable-read transaction. Gives None if no recorder has made the tables.

        Only a writable database is upgraded, so what is read may be of any version up to this release's.
        """

    @abstractmethod
    def transaction(self, *, alone: bool = False) -> AbstractContextManager[Execute]:
        """For upkeep: one at a time among all processes, and committed unless an error leaves it.

        `alone` also waits for the calls that are being written, and keeps others out.
        """

    @abstractmethod
    def close(self) -> None: ...
