"""Captured calls as the source `app`. What the agents' own logs count is left out: sessions, and most
of the calls that agents sent through the proxy.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from tokenbook.capture.reading import AgentCall, Snapshot, in_microseconds
from tokenbook.capture.rows import AGENT_OPERATION
from tokenbook.capture.sums import BY_NOTHING, Sum
from tokenbook.pricing import Prices
from tokenbook.reports.engine.call_costs import as_slice, is_uncertain, lacks_usage, sums_by_price
from tokenbook.usage.fields import APP, DEFAULT_ACCOUNT
from tokenbook.usage.periods import local_day, period_edges
from tokenbook.usage.query import QUARTER_MS, Query, Slice, UsageStore, local_day_sql
from tokenbook.usage.spelling import plural

if TYPE_CHECKING:
    from tokenbook.capture.sessions.unlogged import Logs

_KEYS = ("kind", "provider", "model", "operation", "state", "tier", "variant", "basis", "band", "position")
_LABELS = ("provider", "model")


def _names_of(provider: str, model: str) -> dict[str, str]:
    return {"source": APP, "account": DEFAULT_ACCOUNT, "provider": provider, "model": model}


def _may_match(query: Query) -> bool:
    """A call has no project, branch or session, so a filter on one leaves none."""
    fixed = _names_of("", "")
    return all(name in _LABELS or fixed.get(name, "") in kept for name, kept in query.where.items())


def _matches(usage: Sum, query: Query) -> bool:
    where = query.where
    return usage.kind == "call" and all(
        getattr(usage, name) in where[name] for name in _LABELS if name in where
    )


def _is_an_agents(usage: Sum) -> bool:
    return usage.operation.startswith(AGENT_OPERATION)


class CapturedCalls(UsageStore):
    """A UsageStore over one snapshot. What the answers lack is kept up to date in `incomplete`."""

    def __init__(self, snapshot: Snapshot, prices: Prices, incomplete: list[str], logs: Logs | None) -> None:
        self._logs = logs
        self._unlogged_within: dict[tuple[int, int], dict[tuple[str, int], AgentCall]] = {}
        self.snapshot, self._prices, self._incomplete = snapshot, prices, incomplete
        self._labels: list[tuple[str, str]] | None = None
        self._lacking = 0
        self._said = ""

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        if self._labels is None:
            self._labels = self.snapshot.labels("call")
        return list({tuple(_names_of(*pair).get(name, "") for name in dimensions) for pair in self._labels})

    def usage(self, query: Query) -> list[Slice]:
        if not _may_match(query):
            return []
        pending = self.snapshot.pending(*in_microseconds(query.start, query.end))
        sums = self._sums(query)
        if any(map(_is_an_agents, sums)):
            sums = [usage for usage in sums if not _is_an_agents(usage)]
            sums += [call.usage for call in self._unlogged(query).values()]
        sums = [usage for usage in (*sums, *pending) if _matches(usage, query)]
        self._note(sum(u.events for u in sums if not u.position and (is_uncertain(u) or lacks_usage(u))))
        return [self._slice(usage, query) for usage in sums if usage.basis != BY_NOTHING]

    def _unlogged(self, query: Query) -> dict[tuple[str, int], AgentCall]:
        """By a call's id and the position of its model."""
        from tokenbook.capture.sessions.unlogged import unlogged

        if (bounds := in_microseconds(query.start, query.end)) not in self._unlogged_within:
            calls = unlogged(self.snapshot, self._logs, *bounds)
            self._unlogged_within[bounds] = {(call.id, call.usage.position): call for call in calls}
        return self._unlogged_within[bounds]

    def _sums(self, query: Query) -> list[Sum]:
        start, end = in_microseconds(query.start, query.end)
        ask = partial(
            sums_by_price, self.snapshot, self._prices, by=_KEYS, models=query.where.get("model", ())
        )
        if "quarter" in query.by:
            return ask((start, end), periods=["quarter"], splits_days=True)
        if "day" not in query.by:
            return ask((start, end))
        if query.period == "day":
            splits_days = any(offset for _, offset in query.offsets)
            return ask((start, end), periods=[local_day_sql(query.offsets)], splits_days=splits_days)
        # Asked for alone, a week or month needs quarter hours only at its ends, whatever the time zone.
        edges = [at * 1000 for at in period_edges(query, self.snapshot.days())]
        sums = (usage for bounds in pairwise([start, *edges, end]) for usage in ask(bounds))
        # Each has one price, even if another held between its calls, so there is no need to ask again.
        return [usage._replace(last_us=usage.first_us) for usage in sums]

    def calls(self, query: Query) -> Iterator[tuple[str, str, Slice]]:
        """What `usage` adds up, one by one in time order: a call's id, and a model's tier and usage."""
        for id, usage in (
            self.snapshot.parts(*in_microseconds(query.start, query.end)) if _may_match(query) else ()
        ):
            is_logged = _is_an_agents(usage) and (id, usage.position) not in self._unlogged(query)
            if _matches(usage, query) and usage.basis != BY_NOTHING and not is_logged:
                yield id, usage.tier, self._slice(usage, query)

    def _slice(self, usage: Sum, query: Query) -> Slice:
        at = usage.first_us // 1000
        values = {**_names_of(usage.provider, usage.model), "quarter": at // QUARTER_MS}
        values["day"] = local_day(at, query.offsets)
        whole = as_slice(usage, self._prices, tuple(values.get(name, "") for name in query.by))  # type: ignore[misc]
        # The call is counted with its first model, but a missing price must still show.
        is_counted = not usage.position or self._prices.charge(whole).unpriced
        return whole if is_counted else whole._replace(events=0)

    def _note(self, lacking: int) -> None:
        if lacking > self._lacking:
            if self._said:
                self._incomplete.remove(self._said)
            calls = plural(lacking, "captured call")
            self._said = f"The usage of {calls} is missing or partial. See tokenbook calls."
            self._lacking = lacking
            self._incomplete.append(self._said)
