"""Each machine, with when it was last heard from."""

from datetime import datetime

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.usage.query import DAY_MS

QUIET_DAYS = 7


class Machine(Totals):
    person: str
    machine: str
    this: bool
    last_seen: datetime
    silent_seconds: int
    quiet: bool
    last_event: datetime | None


Machines = Report[Machine, Totals]


def machines(context: Context) -> Machines:
    """The longest silent first. A request that several machines hold counts for one of them."""
    view = context.books.ledger
    if view is None:
        this, sums = None, context.tally("person", "machine")
        seen = context.books.team.last_seen() if context.books.team else {}
    else:
        this, sums = view.machine_name(), {}
        for (name,), tally in context.tally("machine").items():  # A lost ledger's bundle has this name too.
            sums["", name or this] = Tally([tally, sums.get(("", name or this), Tally())])
        seen = {("", name): at for name, at in (view.last_seen() | {this: context.now}).items()}

    rows: list[Machine] = []
    for (person, machine), at in sorted(seen.items(), key=lambda item: (item[1], item[0])):
        tally = sums.get((person, machine), Tally())
        rows.append(
            {
                "person": person,
                "machine": machine,
                "this": machine == this,
                "last_seen": context.zone.moment(at),
                "silent_seconds": max(context.now - at, 0) // 1000,
                "quiet": context.now - at > QUIET_DAYS * DAY_MS,
                "last_event": context.zone.moment(tally.last) if tally.events else None,
                **tally.totals(),
            }
        )
    return context.envelope("machines", rows, Tally(sums[key] for key in seen if key in sums).totals())
