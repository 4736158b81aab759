"""The readings of usage limits that the ledger's segments hold, each once."""

from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from tokenbook.ledger.query.filters import holding, record_filter
from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.segments import load_quotas
from tokenbook.usage.fields import LOG, held_by
from tokenbook.usage.query import Query
from tokenbook.usage.records import Origin, Quota
from tokenbook.usage.times import milliseconds


class QuotaReading(NamedTuple):
    quota: Quota
    source: str
    account: str


def quotas(snapshot: Snapshot, query: Query, *, peaks: bool = False) -> list[QuotaReading]:
    """Oldest first. Only the query's times, sources, accounts and machines apply.

    With `peaks`, a log gives only its highest reading of each window in each quarter hour.
    """
    accounts = query._replace(
        where={name: kept for name, kept in query.where.items() if name in held_by(LOG)}
    )
    is_wanted = record_filter(snapshot, accounts)
    readings: dict[tuple[str, Quota], QuotaReading] = {}
    for segment in sorted(
        holding(snapshot, accounts, "quotas").values(), key=lambda segment: segment.machine
    ):
        own = load_quotas(snapshot.db, segment.id)
        if peaks:
            own.sort(key=attrgetter("used_percent"))
            own = list(
                {(q.limit, q.window_minutes, q.resets_at, q.at.timestamp() // 900): q for q in own}.values()
            )
        for quota in own:
            if is_wanted(segment, quota.at, Origin(), None, None):
                reading = QuotaReading(quota, segment.source, segment.account)
                readings.setdefault((segment.source, quota), reading)
    return sorted(
        readings.values(), key=lambda r: (r.quota.at, r.source, r.quota.limit, r.quota.window_minutes)
    )


def last_quota(snapshot: Snapshot, query: Query) -> datetime | None:
    """The time of the latest reading of the query's sources, whatever its range."""
    sources = query.where.get("source")
    holders = [
        s for s in holding(snapshot, Query(), "quotas").values() if sources is None or s.source in sources
    ]
    latest = None
    for segment in sorted(holders, key=lambda segment: -segment.last):
        if latest and milliseconds(latest) >= segment.last:
            break
        times = [quota.at for quota in load_quotas(snapshot.db, segment.id)]
        latest = max(filter(None, [latest, *times]), default=None)
    return latest
