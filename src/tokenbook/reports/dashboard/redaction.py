"""Stand-ins for names, for a page that leaves the machine."""

import re
from collections import Counter, defaultdict
from typing import Any

from tokenbook.pricing import Prices
from tokenbook.pricing.media import public_name
from tokenbook.reports.dashboard.built_in_tools import BUILT_IN_TOOLS
from tokenbook.reports.dashboard.facts import About, Table
from tokenbook.reports.engine.project_names import UNATTRIBUTED
from tokenbook.usage.fields import DEFAULT_ACCOUNT, DIMENSIONS
from tokenbook.usage.spelling import plural

# Text in any other field is replaced, so a new field cannot leak by being forgotten.
_OURS = (
    "kind", "role", "hour", "finding", "action",
    *(name for name, dimension in DIMENSIONS.items() if not dimension.private),
)  # fmt: skip
_PROSE = ("evidence",)  # Sentences that can quote any name.


class Redaction:
    """`project-1` is the costliest project in `usage`, and has that name in every table."""

    def __init__(self, usage: Table, prices: Prices) -> None:
        self._prices = prices
        self._stand_ins: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()
        cost = usage.fields.index("cost_usd")
        for field in DIMENSIONS.keys() & usage.fields:
            at = usage.fields.index(field)
            costs: dict[str, Any] = defaultdict(int)
            for row in usage.rows:
                costs[row[at] or ""] += row[cost]
            for name in sorted(costs, key=lambda name: (-costs[name], name)):
                self.name(field, name)

    def name(self, field: str, name: str) -> str:
        if not name or name == UNATTRIBUTED or field in _OURS:
            return name
        if field in _PROSE:
            return ""
        if (field, name) not in self._stand_ins:
            if not (stand_in := self._published(field, name)):
                self._counts[field] += 1
                stand_in = f"{field}-{self._counts[field]}"
            self._stand_ins[field, name] = stand_in
        return self._stand_ins[field, name]

    def table(self, table: Table) -> Table:
        def redacted(field: str, value: object) -> object:
            return self.name(field, value) if isinstance(value, str) else value

        return Table(table.fields, [tuple(map(redacted, table.fields, row)) for row in table.rows])

    def about(self, about: About) -> About:
        """What is said of a problem can quote any path or name, so only their number is kept."""
        count = len(about["incomplete"])
        problems = f"{plural(count, 'problem')} with the data; the details are redacted."
        return {
            "today": about["today"],
            "week_start": about["week_start"],
            "since": about["since"],
            "until": about["until"],
            "demo": about["demo"],
            "local": about["local"],
            "quiet_days": about["quiet_days"],
            "timezone": about["timezone"] if re.fullmatch(r"[\w+-][\w/+ -]*", about["timezone"]) else "local",
            "filters": {
                field: [self.name(field, name) for name in names] for field, names in about["filters"].items()
            },
            "incomplete": [problems] * bool(count),
            "redacted": True,
        }

    def _published(self, field: str, name: str) -> str | None:
        """A local model is named by its path, and a tuned one by its owner."""
        if field == "model":
            listed = public_name(self._prices, name, "")
            return listed and listed[1]
        if field == "provider":
            return name if name in self._prices.table.providers else None
        if field == "account":
            return name if name == DEFAULT_ACCOUNT else None
        if field == "limit":
            return name if name in ("codex", "claude", "claude opus", "claude sonnet") else None
        if field == "tool":
            return name if name.lower() in BUILT_IN_TOOLS else None
        return None
