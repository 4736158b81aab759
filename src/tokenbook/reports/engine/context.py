"""What every report is written against: stores, prices and a selection, whatever opened them."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.dates import EPOCH, Span, Zone, configured_zone, period_start
from tokenbook.reports.engine.selection import (
    FILTERS,
    Selection,
    listed,
    matching,
    matching_projects,
    no_match,
)
from tokenbook.reports.engine.slicing import Slicer
from tokenbook.reports.engine.tally import Key, Report, Row, Tally
from tokenbook.usage.errors import UsageError
from tokenbook.usage.query import Query, Slice

if TYPE_CHECKING:
    from tokenbook.ledger import View
    from tokenbook.pricing import Charge
    from tokenbook.reports.engine.project_names import Project

SCHEMA = 1
PERIODS = ("day", "week", "month")


class Context:
    """A selection applied to the books. `--last` counts in `unit`s; without a range, `usual` of them show."""

    def __init__(
        self, books: Books, selection: Selection, unit: str = "day", usual: int | None = None
    ) -> None:
        self.books, self.selection, self.unit = books, selection, unit
        self.zone = Zone(selection.timezone) if selection.timezone else configured_zone(books.settings)
        self.now = int(time.time() * 1000)
        self.today = self.zone.day(self.now)
        self.span, self.last = selection.span(self.today, unit, usual, books.settings.week_start)
        self.notes: list[str] = []  # For stderr.
        self.unpriced: set[str] = set()  # The models met so far that have no price.
        self.unpriced_tiers: set[tuple[str, str]] = set()  # Those of them with standard rates, and the tier.
        self.filters: dict[str, list[str]] = {}  # The names that each filter matched.
        self.where: dict[str, Collection[str]] = {}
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

    @cached_property
    def projects(self) -> dict[str, Project]:
        """By label. They are named from all usage, so that a range or a filter never renames one."""
        from tokenbook.reports.engine.project_names import identify

        return identify((path, repository) for path, repository in self.books.names("project", "repository"))

    @cached_property
    def labels(self) -> dict[tuple[str, str], str]:
        """The label for a store's `project` and `repository`."""
        return {place: label for label, project in self.projects.items() for place in project.places}

    def ledger(self, needed_for: str) -> View:
        if self.books.view is None:
            raise UsageError(f"{needed_for} needs single events, which only the local ledger gives.")
        return self.books.view

    def query(self, *by: str) -> Query:
        """The range and filters, for a store or for `ledger.detail`."""
        return Query(*self.zone.bounds(self.span), by=by, where=self.where)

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

        `by` takes what `Query.by` does. "project" gives the label, and one of "day", "week" and "month" may
        be given, for the period's first date.
        """
        self._check_known(by)
        if not all(self.where.values()):
            return
        asked = ["day" if dimension in PERIODS else dimension for dimension in by]
        converters = [
            (at, self._period_of(dimension)) for at, dimension in enumerate(by) if dimension in PERIODS
        ]
        project = by.index("project") if "project" in by else None
        if project is not None and "repository" not in asked:
            asked.append("repository")
        charge_for, query = self.books.prices.charge, self.query(*asked)
        period = next((dimension for dimension in by if dimension in PERIODS), "day")
        coarse = query._replace(period=period, week_start=self.books.settings.week_start)
        for store in self.books.stores:
            slicer = Slicer(store, self.books.prices, self.zone, self.now)
            slices = slicer.monthly_slices if "month" in by and store is self.books.view else slicer.slices
            for usage in slices(query if store is self.books.view else coarse):
                key: list[Any] = list(usage.group)
                for at, convert in converters:
                    key[at] = convert(key[at])
                if project is not None:
                    key[project] = self.labels[key[project], key[asked.index("repository")]]
                charge = charge_for(usage)
                if charge.unpriced:
                    self._note_unpriced(usage)
                yield tuple(key[: len(by)]), usage, charge

    def envelope(self, report: str, rows: list[Row], totals: Row, **more: object) -> Report:
        return {
            "schema": SCHEMA,
            "report": report,
            "timezone": self.zone.name,
            "since": self.span.since,
            "until": self.span.until,
            "last": self.last and {"count": self.last, "unit": self.unit},
            "filters": self.filters,
            "demo": self.books.demo,
            "incomplete": list(self.books.incomplete),
            "unpriced_models": sorted(self.unpriced),
            **more,
            "rows": rows,
            "totals": totals,
        }

    def _note_unpriced(self, usage: Slice) -> None:
        model, tier = usage.model, usage.tier
        self.unpriced.add(model)
        if tier and self.books.prices.rates(model, usage.provider, "", usage.first, usage.prompt):
            self.unpriced_tiers.add((model, tier))

    def _check_known(self, dimensions: Collection[str]) -> None:
        if "person" in dimensions and self.books.view is not None:
            raise UsageError("Only a team's database knows people: add --from URL. Here, go by machine.")

    def _filter(self, dimension: str, typed: list[str]) -> None:
        self._check_known([dimension])
        known = self.projects if dimension == "project" else {name for (name,) in self.books.names(dimension)}
        this = None  # The name of the machine that the ledger calls "".
        if dimension == "machine" and self.books.view is not None:
            from tokenbook.ledger.store.notes import machine_name

            known = {*known, this := machine_name(self.books.view.db)} - {""}

        def find(text: str) -> list[str]:
            if dimension == "project":
                return matching_projects(text, self.projects)
            return matching(dimension, text, known)

        kept: set[str] = set()
        for text in typed:
            # A project's or a branch's own name can hold a comma.
            for name in listed(text) if "," in text and not find(text) else [text]:
                if not (found := find(name)):
                    self.notes.append(no_match(dimension, name, known))
                kept.update(found)
        self.filters[dimension] = sorted(kept)
        if dimension == "project":
            places = [place for label in kept for place in self.projects[label].places]
            self.where["project"] = {path for path, _ in places}
            self.where["repository"] = {repository for _, repository in places}
        else:
            self.where[dimension] = kept | {""} if this in kept else kept

    def _period_of(self, unit: str) -> Callable[[int], object]:
        week_start = self.books.settings.week_start
        return cache(lambda day: period_start(EPOCH + timedelta(day), unit, week_start))
