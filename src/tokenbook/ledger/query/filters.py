"""Which single records a query is about."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from tokenbook.ledger.identity import Owner, Segment
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.segments import describe
from tokenbook.usage.fields import DIMENSIONS, ORIGIN
from tokenbook.usage.query import Query
from tokenbook.usage.records import Origin
from tokenbook.usage.times import milliseconds


class Attribution(NamedTuple):
    """All that a record is filtered or grouped by."""

    source: str
    machine: str
    account: str
    origin: Origin
    model: str
    provider: str
    project: str
    repository: str

    def name(self, dimension: str) -> str:
        name: str = getattr(self.origin if DIMENSIONS[dimension].held_by == ORIGIN else self, dimension)
        return name


def holding(snapshot: Snapshot, query: Query, kind: str) -> dict[int, Segment]:
    """The visible segments that may hold a record of this kind for the query."""
    conditions = [kind, f"segments.id NOT IN {id_list(snapshot.hidden)}"]
    if query.start is not None:
        conditions.append(f"last >= {query.start:d}")
    if query.end is not None:
        conditions.append(f"first < {query.end:d}")
    if "session" in query.where:
        table, condition, values = snapshot.selection(Query(where={"session": query.where["session"]}))
        owners = id_list(
            id for (id,) in snapshot.db.execute(f"SELECT segment FROM {table} WHERE {condition}", values)
        )
        conditions.append(f"segments.id IN {owners}")
    return describe(snapshot.db, " AND ".join(conditions))


def attribution(snapshot: Snapshot, owner: Owner, origin: Origin, model: str, provider: str) -> Attribution:
    project = snapshot.projects.of(owner[1], origin.directory, origin.session)
    return Attribution(*owner, origin, model, provider, *project)


def record_filter(
    snapshot: Snapshot, query: Query
) -> Callable[[Segment, datetime, Origin, str | None, str | None], bool]:
    """A record without a model passes any filter on models. One without a provider takes its model's."""
    where: Mapping[str, frozenset[str]] = {name: frozenset(kept) for name, kept in query.where.items()}
    served = snapshot.models_of(where["provider"]) if "provider" in where else set()
    matches: dict[tuple[Owner, Origin, str | None, str | None], bool] = {}

    def matches_names(owner: Owner, origin: Origin, model: str | None, provider: str | None) -> bool:
        if provider is None and model is not None and "provider" in where and model not in served:
            return False
        names = attribution(snapshot, owner, origin, model or "", provider or "")
        if (names.project, names.repository) in query.strays:
            return False
        unknown = {"model": model is None, "provider": provider is None}
        return all(unknown.get(name) or names.name(name) in kept for name, kept in where.items())

    def is_wanted(
        segment: Segment, at: datetime, origin: Origin, model: str | None, provider: str | None
    ) -> bool:
        if query.start is not None and segment.first < query.start and milliseconds(at) < query.start:
            return False
        if query.end is not None and segment.last >= query.end and milliseconds(at) >= query.end:
            return False
        if not where:
            return True
        key = segment.owner, origin, model, provider
        if key not in matches:
            matches[key] = matches_names(*key)
        return matches[key]

    return is_wanted
