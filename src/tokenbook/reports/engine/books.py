"""What a report reads from: the stores of usage, with prices and settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.usage.query import UsageStore

if TYPE_CHECKING:
    from tokenbook.ledger import View
    from tokenbook.pricing import Prices
    from tokenbook.reports.engine.captured import CapturedCalls
    from tokenbook.settings import Settings
    from tokenbook.team.databases.store import TeamStore


class Books(NamedTuple):
    """One open snapshot, good for any number of reports. No request is in two of the stores."""

    prices: Prices
    settings: Settings
    ledger: View | None = None  # It alone has single requests, tool calls, messages and limits.
    calls: CapturedCalls | None = None
    team: TeamStore | None = None
    incomplete: Sequence[str] = ()
    demo: bool = False

    @property
    def stores(self) -> list[UsageStore]:
        return [store for store in (self.ledger, self.team, self.calls) if store is not None]

    def names(self, *dimensions: str) -> set[tuple[str, ...]]:
        return {names for store in self.stores for names in store.names(*dimensions)}
