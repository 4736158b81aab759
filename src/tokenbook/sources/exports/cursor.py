"""The usage export of Cursor's dashboard. A row is a turn, and has no id."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import time
from decimal import Decimal

from tokenbook.sources.exports import cells
from tokenbook.sources.exports.table import COUNT, DOLLARS, TEXT, TIME, ExportError, Layout, Row
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import AGENT_ESTIMATE, NO_COST, REPORTED, Logged
from tokenbook.usage.records import MAX_NAME, Origin, Sighting, identity
from tokenbook.usage.times import milliseconds

_COUNTERS = {
    "Input (w/o Cache Write)": "input",
    "Cache Read": "cache_read",
    "Input (w/ Cache Write)": "cache_write",  # Despite its name, the cache writes alone.
    "Output Tokens": "output",
}


def _costs(text: str) -> Mapping[str, Decimal | None]:
    """A cost can be a word, such as `Included`."""
    return cells.amounts(text) if re.search(r"\d", text) else dict.fromkeys(DOLLARS.conventions)


LAYOUT = Layout(
    "Cursor's usage export",
    {"Date": TIME, "Model": TEXT, **dict.fromkeys((*_COUNTERS, "Total Tokens"), COUNT)},
    {"Kind": TEXT, "Cost": DOLLARS._replace(meanings=_costs)},
)


def turns(path: str, rows: list[Row]) -> list[Sighting]:
    """Those with tokens. A team's export also names the user, which the same user's own export does not."""
    is_timed = _is_timed(path, rows)
    numbers, found = Counter[tuple[str | int, ...]](), []
    for row in sorted(rows, key=lambda row: [row.values[name] for name in ("Date", *_COUNTERS)]):
        counts, at = [row.values[name] for name in _COUNTERS], row.values["Date"]
        if row.texts["Total Tokens"] and sum(counts) != row.values["Total Tokens"]:
            raise ExportError(
                f"{path}, line {row.line}: the four counters add up to {sum(counts):,}, but Total Tokens is "
                f"{row.texts['Total Tokens']!r}. Use the file as it was exported."
            )
        if not any(counts):
            continue
        model, kind = row.values["Model"].lower()[:MAX_NAME], row.values.get("Kind", "").lower()
        # A turn may grow from one export to the next, so its counters name it only where nothing else does.
        name = (milliseconds(at), model, *(() if is_timed else counts))
        numbers[name] += 1
        logged, cost = _cost(kind, row.values.get("Cost"))
        found.append(
            Sighting(
                identity("cursor", *name, numbers[name]),
                at if is_timed else at.replace(hour=12),
                Origin(f"cursor-{at.date()}"),
                _listed_name(model) or UNKNOWN_MODEL,
                **dict(zip(_COUNTERS.values(), counts, strict=True)),
                provider=provider_of(model) if "api key" in kind else "cursor",
                cost=cost,
                logged=logged,
                single=False,
            )
        )
    return found


def _is_timed(path: str, rows: list[Row]) -> bool:
    """Only the oldest layout, which has no Kind, gives bare dates."""
    if any(row.values["Date"].microsecond or re.search(r":\d\d[.,]000", row.texts["Date"]) for row in rows):
        return True
    for row in rows:
        if "Kind" in row.values or row.values["Date"].time() != time():
            raise ExportError(
                f"{path}, line {row.line}: Date is {row.texts['Date']!r}, without the milliseconds by which "
                "a row is known in another export. A spreadsheet drops them: use the file as it was exported."
            )
    return False


def _cost(kind: str, dollars: Decimal | None) -> tuple[Logged, int]:
    """Only an on-demand row's amount was paid. That of an included row is drawn from the plan."""
    if re.search("no charge|not charged", kind):
        return REPORTED, 0
    if dollars is None or dollars < 0:
        return NO_COST, 0
    return REPORTED if re.search("on.demand|usage.based", kind) else AGENT_ESTIMATE, from_dollars(dollars)


def _listed_name(model: str) -> str:
    """Without the effort, which changes no rate, and with Claude's words in their maker's order."""
    if not provider_of(model):
        return model
    model = re.sub(r"(-(thinking|low|high|xhigh))+$", "", model)
    claude = re.fullmatch(r"claude-([4-9])\.(\d)-(sonnet|opus|haiku)", model)
    return f"claude-{claude[3]}-{claude[1]}-{claude[2]}" if claude else model
