"""The ledger as reports see it. Each method imports what it needs, so a run pays only for what it asks."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, cast

from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import carries_calls, schema_version
from tokenbook.usage.folders import is_within
from tokenbook.usage.query import Query, Size, Slice, UsageStore

if TYPE_CHECKING:
    from tokenbook.ledger.query.activity import Call, Said
    from tokenbook.ledger.query.requests import Request
    from tokenbook.ledger.query.survey import Fault
    from tokenbook.ledger.query.tool_sums import ToolUse
    from tokenbook.ledger.store.files import StoredFile
    from tokenbook.ledger.store.flaws import Flaw
    from tokenbook.ledger.store.notes import Notes
    from tokenbook.usage.readings import Reading
    from tokenbook.usage.records import Sighting


class View(UsageStore):
    """One snapshot, good for any number of questions."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.scope, self.searched, self.failure = snapshot.scope, snapshot.searched, snapshot.failure

    # Sums

    def usage(self, query: Query) -> list[Slice]:
        return self._snapshot.usage(query)

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        return cast(list[tuple[str, ...]], self.groups(Query(by=dimensions)))

    def groups(self, query: Query) -> list[tuple[str | int, ...]]:
        return self._snapshot.groups(query)

    def has_usage(self, query: Query) -> bool:
        return self._snapshot.has_usage(query)

    def tool_uses(self, query: Query) -> Iterator[ToolUse]:
        from tokenbook.ledger.query.tool_sums import tool_uses

        return tool_uses(self._snapshot, query)

    def logs_of(self, sessions: Collection[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
        from tokenbook.ledger.query.session_logs import logs_of

        return logs_of(self._snapshot, sessions)

    # Single records

    def requests(self, query: Query) -> Iterator[Request]:
        from tokenbook.ledger.query.requests import requests

        return requests(self._snapshot, query)

    def requests_by_key(self, keys: Collection[int]) -> Iterator[Sighting]:
        from tokenbook.ledger.statements import requests_by_key

        return requests_by_key(self._snapshot, keys)

    def sizes(self, sources: Collection[str], start: int, end: int) -> list[Size]:
        from tokenbook.usage.times import milliseconds

        return [
            Size(names.source, s.origin.session, milliseconds(s.at), s.single, s.total - s.output, s.output)
            for s, names, _ in self.requests(Query(start, end, where={"source": sources}))
        ]

    def tool_calls(self, query: Query) -> Iterator[Call]:
        from tokenbook.ledger.query.activity import tool_calls

        return tool_calls(self._snapshot, query)

    def messages(self, query: Query) -> Iterator[Said]:
        from tokenbook.ledger.query.activity import messages

        return messages(self._snapshot, query)

    def require_sound(self, query: Query) -> None:
        from tokenbook.ledger.query.requests import require_sound

        require_sound(self._snapshot, query)

    # Limits

    def readings(self, query: Query, *, peaks: bool = False) -> set[Reading]:
        from tokenbook.ledger.query.readings import readings

        return readings(self._snapshot, query, peaks=peaks)

    def latest_readings(self, source: str, since: int) -> list[Reading]:
        from tokenbook.ledger.query.readings import latest_readings

        return latest_readings(self._snapshot, source, since)

    def last_reading(self, query: Query) -> datetime | None:
        from tokenbook.ledger.query.quotas import last_quota

        return last_quota(self._snapshot, query)

    # What the answers lack, and the ledger's own state

    @property
    def incomplete(self) -> list[str]:
        return self._snapshot.incomplete

    @property
    def unreadable(self) -> list[str]:
        return self._snapshot.unreadable

    @property
    def flaws(self) -> list[tuple[StoredFile, str, Flaw]]:
        return self._snapshot.flaws

    def remarks(self, query: Query) -> list[str]:
        """Lines for stderr."""
        remarks = [*self._snapshot.remarks, *self._snapshot.left_out_remarks]
        if self.scope.history:
            from tokenbook.ledger.query.history import note

            remarks.append(note(self._snapshot, query))
        return remarks

    def stamp(self) -> object:
        """Changes when a log that it reports does, and costs no sum."""
        return self._snapshot.files, self._snapshot.hidden

    def stored_sources(self) -> set[str]:
        return {file.source for file in self._snapshot.files}

    def has_logs_within(self, folder: str) -> bool:
        return any(is_within(file.path, os.path.realpath(folder)) for file in self._snapshot.files)

    def holdings(self) -> dict[str, Counter[str]]:
        from tokenbook.ledger.query.survey import holdings

        return holdings(self._snapshot)

    def lost_detail(self) -> list[Fault]:
        from tokenbook.ledger.query.survey import lost_detail

        return lost_detail(self._snapshot)

    def carries_calls(self) -> bool:
        return carries_calls(self._snapshot.db)

    def schema_version(self) -> int:
        return schema_version(self._snapshot.db, self.scope.ledger)

    def awaited_import(self) -> tuple[str, str] | None:
        from tokenbook.ledger.llm_usage.first_run import awaited

        return awaited(self._snapshot.db, self.scope.ledger)

    def machine_name(self) -> str:
        return self._notes().machine_name()

    def last_seen(self) -> dict[str, int]:
        return self._notes().last_seen()

    def _notes(self) -> Notes:
        from tokenbook.ledger.store.notes import Notes

        return Notes(self._snapshot.db)
