"""A client's usage that no closed statement holds.

It goes by requests' keys, never by a difference of sums, which prices, a prune or a time zone would change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from operator import attrgetter

from msgspec.structs import replace

from tokenbook.ledger.query.filters import Attribution
from tokenbook.reports.billing.body import Body, Entry, Line
from tokenbook.reports.billing.months import Months, span_of
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.project_names import identify
from tokenbook.reports.engine.requests import slice_of
from tokenbook.reports.engine.tally import Key, Tally
from tokenbook.usage.fields import COUNTS, OF_PEOPLE, SPLITS
from tokenbook.usage.query import QUARTER_MS
from tokenbook.usage.records import Origin, Sighting
from tokenbook.usage.spelling import plural
from tokenbook.usage.times import milliseconds

_SUMS = (
    "events", "input", "cache_read", "cache_write", "output", "reasoning",
    "reported", "estimated", "unpriced_events",
)  # fmt: skip
_NOWHERE = Origin()
_counts = attrgetter(*COUNTS)
_rank = attrgetter("revision", "total", "web_searches")


class Unbilled:
    """By the open month that bills it. `context` selects the client; without a `month`, all are looked at."""

    def __init__(
        self, context: Context, client: str, closed: Sequence[Body], month: str = "", *, closing: bool = False
    ) -> None:
        self._context, self._client, self._month = context, client, month
        self.months = Months(context.zone, {body.month: body for body in closed if body.client == client})
        (self._configured,) = context.filters["client"]  # Which may since have changed its case.
        self.entries: list[Entry] = []  # Only for `closing`.
        self._dimensions = [name for name in SPLITS if context.books.team or name not in OF_PEOPLE]
        # By month, the month adjusted, and names. Those with the sign -1 are taken back.
        self._tallies: dict[tuple[int, str, str, Key], Tally] = defaultdict(Tally)
        if closed or closing:
            self._add_requests(closed, closing)
        else:  # Far faster, and all that a team's database gives.
            within = context.narrowed(span_of(month) if month else Span())
            for (first, *names), tally in within.tally("month", *self._dimensions).items():
                self._tallies[1, f"{first:%Y-%m}", "", tuple(names)] = tally

    def parts(self) -> dict[str, list[Line]]:
        titles, parts = self._titles(), defaultdict(list)
        for (sign, month, adjusts, key), tally in self._tallies.items():
            names = dict(zip(self._dimensions, key, strict=True))
            names["project"] = titles.get(names["project"], "")
            parts[month].append(Line(adjusts, names, {name: sign * getattr(tally, name) for name in _SUMS}))
        return parts

    def _titles(self) -> dict[str, str]:
        """By label, the repository's or folder's name. Unlike the label, it owes nothing to others' work."""
        naming = self._context.naming
        places = [(path, remote) for (path, remote), to in naming.client.items() if to == self._configured]
        own = [(one, one.repository.rpartition("/")[2] or one.label) for one in identify(places).values()]
        uses = Counter(name for _, name in own)
        return {
            naming.project[place]: name if uses[name] == 1 else project.repository or name
            for project, name in own
            for place in project.places
        }

    def _add_requests(self, closed: Sequence[Body], closing: bool) -> None:
        context = self._context
        place = cache(lambda quarter: self.months.place(quarter * QUARTER_MS))

        @cache
        def key_of(names: Attribution | None) -> Key:
            return tuple(context.naming.name(name, names.name) if names else "" for name in self._dimensions)

        for (sign, seen), names in self._owed(closed):
            month, adjusts = place(milliseconds(seen.at) // QUARTER_MS)
            if self._month not in ("", month):
                continue
            if closing:
                self.entries.append((sign, replace(seen, origin=_NOWHERE, id="")))
            if seen.counted:
                usage = slice_of(seen)
                self._tallies[sign, month, adjusts, key_of(names)].add(
                    usage, context.books.prices.charge(usage)
                )

    def _owed(self, closed: Sequence[Body]) -> Iterator[tuple[Entry, Attribution | None]]:
        """A request stays with the client that was billed for it, wherever its project has gone since."""
        context, view = self._context, self._context.ledger("A closed statement")
        billed: dict[int, list[Entry]] = defaultdict(list)
        others: dict[int, str] = {}
        for body in closed:
            for entry in body.unpacked():
                if body.client == self._client:
                    billed[entry[1].key].append(entry)
                else:
                    others[entry[1].key] = body.client
        start, end = self.months.reach(self._month) if self._month else (None, None)
        elsewhere: Counter[str] = Counter()
        for seen, names, _ in view.requests(context.query()._replace(start=start, end=end)):
            if context.naming.client[names.project, names.repository] != self._configured:
                continue
            if seen.key in others:
                elsewhere[others[seen.key]] += seen.counted
            elif history := billed.pop(seen.key, None):
                yield from ((entry, names) for entry in _revision(seen, history))
            else:
                yield (1, seen), names
        unseen = {
            key
            for key, ((_, first), *_) in billed.items()
            if start is None or end is None or start <= milliseconds(first.at) < end
        }
        for seen in view.requests_by_key(unseen):
            yield from ((entry, None) for entry in _revision(seen, billed[seen.key]))
        context.notes += [
            f"Left out of {self._client}'s: {plural(count, 'request')} on {other}'s closed statements."
            for other, count in sorted(elsewhere.items())
        ]


def _revision(now: Sighting, history: list[Entry]) -> list[Entry]:
    """What must be billed and taken back for `history` to add up to the request's latest form.

    Both sides get today's prices, so only the change in usage costs anything. An earlier form than was
    billed is what a prune left behind.
    """
    latest = max((seen for _, seen in history), key=_rank)
    if _rank(now) > _rank(latest) and _counts(now) != _counts(latest):
        latest = replace(now, at=latest.at)
    owed = [(1, latest)]
    for sign, seen in history:
        if (sign, seen) in owed:
            owed.remove((sign, seen))
        else:
            owed.append((-sign, seen))
    return owed
