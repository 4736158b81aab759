"""A team's database, whichever kind it is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenbook.capture.errors import DatabaseError
from tokenbook.team.databases.sql import VERSION
from tokenbook.team.databases.tariffs import Tariffs
from tokenbook.usage.errors import TokenbookError

Values = tuple[Any, ...]
WAIT_SECONDS = 600  # For one statement: a push may queue behind the first pushes of a whole team.
LOGIN_SECONDS = 10


class Pusher(NamedTuple):
    person: str
    machine: str
    ledger: str


class Batch(NamedTuple):
    labels: list[tuple[str, ...]]  # Each is sql.LABELS.
    rows: list[tuple[int, ...]]  # Each is sql.NUMBERS, then an index into `labels`.
    tariffs: Sequence[str] = ()  # The rows of those that the labels name.


class NotSetUpError(DatabaseError):
    """The database has no tables, or those of an older `version`."""

    def __init__(self, database: str, version: int = 0) -> None:
        older = f"was set up by an older tokenbook (schema {version}; this one has {VERSION})"
        state = (
            f"{older}. Its owner upgrades it" if version else "has no tokenbook tables. Its owner makes them"
        )
        super().__init__(f"{database} {state} with: tokenbook push URL --setup")


class TeamDatabase(ABC):
    """No error that it raises holds a password."""

    name: str  # Fit to print.
    quarters_per_total: int
    has_days: bool  # Whether its sums are ordered by a column `day`, in UTC.
    is_among: str  # SQL with a `{}` for a column and a `%s` for a list of texts.
    month_start: str  # SQL for the first day of the month of the day `{0}`, both in days since 1970.
    whole: str  # SQL that makes an integer of the quotient `{}`.
    wide_cost: str

    @abstractmethod
    def _set_up(self, tariffs: Tariffs, cluster: str | None) -> None: ...

    @abstractmethod
    def greet(self, pusher: Pusher) -> int:
        """Notes that the pusher was seen. Returns the number of its last complete batch, or 0."""

    @abstractmethod
    def own_prices(self) -> str:
        """`Tariffs.own`, as of the last set-up."""

    @abstractmethod
    def send(self, pusher: Pusher, sequence: int, batch: Batch) -> None:
        """Safe to repeat, and to interrupt."""

    @abstractmethod
    def note_lacks(self, pusher: Pusher, lacks: str) -> None:
        """Replaces what it last said that its usage lacks."""

    @abstractmethod
    def start_reading(self) -> None:
        """From now on, in one snapshot if the database has them."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def rows(self, sql: str, values: Sequence[object] = ()) -> Sequence[Values]: ...

    @abstractmethod
    def close(self) -> None: ...

    def set_up(self, tariffs: Tariffs, cluster: str | None = None) -> None:
        """Makes or upgrades the tables, and makes all sums and prices again. Safe to repeat."""
        found = self.version()
        try:
            self._set_up(tariffs, cluster)
        except TokenbookError as refusal:
            if 0 < found < VERSION:
                raise TokenbookError(f"{NotSetUpError(self.name, found)}\n{refusal}") from None
            raise

    def is_set_up(self) -> bool:
        """Raises for tables of another version."""
        if 0 < (found := self.version()) < VERSION:
            raise NotSetUpError(self.name, found)
        return bool(found)

    def version(self) -> int:
        """0 without tables. Raises for tables that this release must leave alone."""
        found = self._stored_version() if self.has_table("tokenbook_team") else 0
        if found > VERSION:
            raise DatabaseError(
                f"{self.name} was set up by another tokenbook (schema {found}; this one has {VERSION}). "
                "It has not been changed. Upgrade tokenbook."
            )
        return found

    def _stored_version(self) -> int:
        return int(self.rows("SELECT coalesce(max(version), 0) FROM tokenbook_team")[0][0])
