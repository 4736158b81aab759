"""What every report is written against: stores, prices and a selection, whatever opened them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import timedelta
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING

from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.dates import Span, Zone, configured_zone
from tokenbook.reports.engine.naming import Naming, Values
from tokenbook.reports.engine.selection import Selection, listed
from tokenbook.reports.engine.slicing import Slicer
from tokenbook.reports.engine.tally import Key, Tally
from tokenbook.reports.engine.values import SCHEMA, Report, Row, Sum
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import DIMENSIONS, FILTERS, OF_PEOPLE
from tokenbook.usage.periods import FIRST_DAY, period_start
from tokenbook.usage.query import Query, Slice, UsageStore
from tokenbook.usage.times import now

if TYPE_CHECKING:
    from tokenbook.ledger import View
    from tokenbook.pricing import Charge

PERIODS = ("day", "week", "month")
_PLACE = DIMENSIONS["project"].named_from


class Context:
    """A selection applied to the books. `--last` counts in `unit`s; without a range, `usual` of them show."""

    def __init__(
        self, books: Books, selection: Selection, unit: str = "day", usual: int | None = None
    ) -> None:
        self.books, self.selection, self.unit = books, selection, unit
        self.zone = Zone(selection.timezone) if selection.timezone else configured_zone(books.settings)
        self.now = now()
        self.today = self.zone.day(self.now)
        self.span, self.last = selection.span(self.today, unit, usual, books.settings.week_start)
        self.stores = books.stores
        self.charge = books.prices.what_if if books.prices.priced_as else books.prices.charge
        self.naming = Naming(books)
        self.notes: list[str] = []  # For stderr.
        self.unpriced: set[str] = set()  # The models met so far that have no price.
        self._lacks: dict[str, set[str]] = defaultdict(set)  # By model, as `Prices.lack` words it.
        self.filters: dict[str, list[str]] = {}  # The names that each filter matched.
        self.where: dict[str, Collection[str]] = {}
        self._kept: dict[Values, set[Values]] = {}  # By the stored dimensions that a filter is about.
        for dimension in FILTERS:
            if typed := selection.names(dimension):
                self._filter(dimension, typed)

    def narrowed(self, span: Span | None = None, **where: Collection[str]) -> Context:
        """The same, over other dates or with some filters replaced. Notes and unpriced models are shared."""
        other = object.__new__(Context)
        vars(other).update(vars(self), where={**self.where, **where})
        if span is not None:
            other.span, other.last = span, None
        return other

    def only(self, dimension: str, name: str) -> Context:
        """The same for one of the names that `tally` gives, with notes of its own."""
        other = self.narrowed()
        other.notes, other._kept, other.filters = [], dict(self._kept), {**self.filters, dimension: [name]}
        if DIMENSIONS[dimension].named_from:
            other._keep(
                dimension, {values for values, own in self.naming.table(dimension).items() if own == name}
            )
        else:
            other._keep(dimension, {(name,)})
        return other

    def over(self, stores: Sequence[UsageStore]) -> Context:
        """The same, adding up these stores only."""
        other = self.narrowed()
        other.stores = list(stores)
        return other

    @property
    def incomplete(self) -> list[str]:
        """What the totals lack. Of a team, those who are not selected are not named."""
        team = self.books.team
        return [*(team.incomplete(self.where) if team else ()), *self.books.incomplete]

    def ledger(self, needed_for: str) -> View:
        if self.books.ledger is None:
            raise UsageError(f"{needed_for} needs single requests, which only the local ledger gives.")
        return self.books.ledger

    def query(self, *by: str) -> Query:
        """The range and filters, for a store or the ledger's records."""
        return Query(*self.zone.bounds(self.span), by=by, where=self.where, strays=self._strays())

    def tally(self, *by: str) -> dict[Key, Tally]:
        """Priced sums of the selected usage, by what `charged` groups by."""
        tallies: dict[Key, Tally] = defaultdict(Tally)
        for key, usage, charge in self.charged(*by):
            tallies[key].add(usage, charge)
        return dict(tallies)

    def total(self) -> Tally:
        return Tally(self.tally().values())

    def charged(self, *by: str) -> Iterator[tuple[Key, Slice, Charge]]:
        """Every selected slice with its key and cost.

        `by` takes what `Query.by` does, and any dimension that reports name. One of "day", "week" and
        "month" may be given, for the period's first date.
        """
        self._check_known(by)
        if not all(self.where.values()):
            return
        strays = self._strays()
        asked = list(
            dict.fromkeys(name for d in (*by, *(_PLACE if strays else ())) for name in _stored_as(d))
        )
        namers = [self._namer(dimension, asked) for dimension in by]
        is_as_stored = all(
            _stored_as(dimension) == (dimension,) and dimension not in PERIODS for dimension in by
        )
        period = next((dimension for dimension in by if dimension in PERIODS), "day")
        query = self.query(*asked)._replace(period=period, week_start=self.books.settings.week_start)
        for store in self.stores:
            for usage in Slicer(store, self.books.prices, self.zone, self.now).slices(query):
                group = usage.group
                if strays and tuple(group[asked.index(part)] for part in _PLACE) in strays:
                    continue
                key = group[: len(by)] if is_as_stored else tuple([name(group) for name in namers])
                charge = self.charge(usage)
                if charge.unpriced:
                    self._note_unpriced(usage)
                yield key, usage, charge

    def envelope(self, report: str, rows: list[Row], totals: Sum) -> Report[Row, Sum]:
        return {
            "schema": SCHEMA,
            "report": report,
            "timezone": self.zone.name,
            "since": self.span.since,
            "until": None if self.last else self.span.until,
            "last": {"count": self.last, "unit": self.unit} if self.last else None,
            "filters": self.filters,
            "priced_as": self.books.prices.priced_as,
            "demo": self.books.demo,
            "incomplete": self.incomplete,
            "unpriced_models": sorted(self.unpriced),
            "no_price_for": [
                lack for model in sorted(self.unpriced) for lack in sorted(self._lacks.get(model, [model]))
            ],
            "rows": rows,
            "totals": totals,
        }

    def _note_unpriced(self, usage: Slice) -> None:
        if self.books.prices.priced_as:
            usage = self.books.prices.as_supposed(usage)
        self.unpriced.add(usage.model)
        self._lacks[usage.model].add(self.books.prices.lack(usage))

    def _check_known(self, dimensions: Collection[str]) -> None:
        if self.books.ledger and any(name in OF_PEOPLE for name in dimensions):
            raise UsageError("Only a team's database knows people: add --from URL. Here, go by machine.")

    def _filter(self, dimension: str, typed: list[str]) -> None:
        self._check_known([dimension])
        choices, kept = self.naming.choices(dimension), set()
        for text in typed:
            is_list = "," in text and not self.naming.find(dimension, text, choices)  # A name can hold one.
            for name in listed(text) if is_list else [text]:
                kept.update(found := self.naming.find(dimension, name, choices))
                if remark := self.naming.remark(dimension, name, found, choices):
                    self.notes.append(remark)
        self.filters[dimension] = sorted(kept)
        self._keep(dimension, {values for name in kept for values in choices[name]})

    def _keep(self, dimension: str, values: set[Values]) -> None:
        parts = _stored_as(dimension)
        values = self._kept[parts] = values & self._kept.get(parts, values)
        self.where.update({part: {own[at] for own in values} for at, part in enumerate(parts)})

    def _strays(self) -> set[Values]:
        """Stores filter by folder and remote apart. That lets in too much if a folder changed its remote."""
        if _PLACE not in self._kept or "project" not in self.where:
            return set()
        paths, remotes = (self.where[part] for part in _PLACE)
        others = self.naming.project.keys() - self._kept[_PLACE]
        return {place for place in others if place[0] in paths and place[1] in remotes}

    def _namer(self, dimension: str, asked: list[str]) -> Callable[[Key], object]:
        """What gives a slice's name for this dimension, from its group."""
        places = [asked.index(name) for name in _stored_as(dimension)]
        if dimension in PERIODS:
            week_start, (at,) = self.books.settings.week_start, places
            start = cache(lambda day: period_start(FIRST_DAY + timedelta(day), dimension, week_start))
            return lambda group: start(group[at])
        if dimension in DIMENSIONS and DIMENSIONS[dimension].named_from:
            names = self.naming.table(dimension)
            return lambda group: names[tuple([group[at] for at in places])]
        return itemgetter(*places)


def _stored_as(dimension: str) -> tuple[str, ...]:
    if dimension in PERIODS:
        return ("day",)
    return (dimension in DIMENSIONS and DIMENSIONS[dimension].named_from) or (dimension,)
