"""What a report reads from: the stores of usage, with prices and settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.usage.query import UsageStore

if TYPE_CHECKING:
    from tokenbook.ledger import View
    from tokenbook.pricing import Prices
    from tokenbook.settings import Settings

APP = "app"  # The source of the calls that a Recorder captured.


class Books(NamedTuple):
    """One open snapshot, good for any number of reports. No event is in two of the stores."""

    stores: Sequence[UsageStore]
    prices: Prices
    settings: Settings
    view: View | None = None  # The local ledger, for single events, tool calls, messages and limits.
    incomplete: Sequence[str] = ()
    demo: bool = False

    def names(self, *dimensions: str) -> set[tuple[str, ...]]:
        return {names for store in self.stores for names in store.names(*dimensions)}
