"""Shows, closes, reopens and lists statements."""

import os
from collections.abc import Callable, Sequence
from datetime import date
from typing import TypeVar

from msgspec.structs import replace

from tokenbook import settings as settings_file
from tokenbook.ledger.sharing import exchange
from tokenbook.ledger.statements import (
    Stored,
    began_anew,
    remove_statement,
    store_statement,
    stored_statements,
)
from tokenbook.reports.billing.amounts import digits_of, lines_of
from tokenbook.reports.billing.body import Body, Line, decoded, encoded, packed
from tokenbook.reports.billing.months import parse_month
from tokenbook.reports.billing.unbilled import Unbilled
from tokenbook.reports.billing.values import Listing, Month, Statement, month_of, statement_of, totals_of
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.clients import configured_clients
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.opening import Access, open_books, required_ledger
from tokenbook.reports.engine.selection import Names, Selection, splits
from tokenbook.reports.engine.values import SCHEMA
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.fields import OF_PEOPLE
from tokenbook.usage.spelling import did_you_mean, plural

T = TypeVar("T")

_USUAL_BY = ("project", "branch")
# What is said of a log that cannot be read can name another client's work, so it stays off the statement.
_INCOMPLETE = "Some usage records could not be read, so this statement may lack usage."
_LOST = (
    "the earlier ledger is gone, with its history and closed statements. "
    "Import a backup, or accept the loss with `tokenbook doctor --repair`"
)
_NOT_IN_BUNDLES = (
    "This ledger's history came back from a bundle, which holds no closed statements. "
    "If you had closed any, `tokenbook import` a backup."
)


class Statements:
    """One command's work. `notes` are for stderr."""

    def __init__(self, access: Access, timezone: str | None = None) -> None:
        # A statement covers every account, whichever one this shell is set to.
        self._access, self._timezone = access._replace(everywhere=True), timezone
        self._settings = settings_file.load()
        if access.demo:
            from tokenbook import demo

            self._settings = demo.settings(self._settings)
        self.notes: list[str] = []
        ledger = None if access.from_url is not None else self._settings.ledger_path
        self._stored = stored_statements(ledger) if ledger else []
        if not ledger and os.path.exists(self._settings.values["store.path"]):
            self.notes.append("This does not read the ledger, so it knows of no closed statement.")
        if ledger and not self._stored and os.path.exists(ledger):
            with exchange.opened(ledger) as bundles:
                self.notes += [_NOT_IN_BUNDLES] * bundles.has_recovered()

    def show(self, client: str, month: str | date, by: Names = ()) -> Statement:
        client, month, by = self._known(client), parse_month(month), splits(by)
        if not (stored := self._closed(client, month)):
            return statement_of(self._ask(lambda books: self._draft(books, client, month, by)))
        body = decoded(stored)
        if self._timezone and self._timezone != body.timezone:
            self.notes.append(f"It was closed in the time zone {body.timezone}, and stays so.")
        return statement_of(replace(body, by=by, lines=lines_of(body, by)) if by and by != body.by else body)

    def close(self, client: str, month: str | date, by: Names = (), *, force: bool = False) -> Statement:
        ledger, client, month = self._ledger("--close"), self._known(client), parse_month(month)
        if self._access.history is False:
            raise UsageError("--close bills all of the month's usage, so it cannot go with --no-history.")
        if self._closed(client, month):
            self.notes.append(f"{client}'s statement for {month} was closed already, and is unchanged.")
            return self.show(client, month, by)

        def ask(books: Books) -> tuple[Body, int]:
            context = self._context(books, client)
            body = self._draft(books, client, month, splits(by), closing=True)
            if not force and (reasons := _objections(body, context.now, _lacks(books))):
                raise TokenbookError(
                    f"{client}'s statement for {month} was not closed: {'; '.join(reasons)}. "
                    "To close it all the same, add --force."
                )
            return replace(body, closed_on=context.today), context.now

        body, now = self._ask(ask)
        store_statement(ledger, Stored(client, month, now, encoded(body)), self._stored)
        kept = " The demo keeps nothing." if self._access.demo else ""
        self.notes.append(f"Closed {client}'s statement for {month}.{kept}")
        return statement_of(body)

    def reopen(self, client: str, month: str | date) -> None:
        ledger, client, month = self._ledger("--reopen"), self._known(client), parse_month(month)
        if not (stored := self._closed(client, month)):
            raise TokenbookError(f"{client}'s statement for {month} is not closed.")
        remove_statement(ledger, stored)
        self._stored.remove(stored)
        self.notes.append(f"Reopened {client}'s statement for {month}. It follows prices and settings again.")

    def listing(self, client: str | None = None) -> Listing:
        """Also of clients that config.toml no longer has."""
        only = client and self._known(client)
        configured = {self._known(name): own for name, own in configured_clients(self._settings).items()}
        clients = {name: own for name, own in configured.items() if only in (None, name)}
        bodies = self._bodies()
        closed = [
            month_of(body.client, body.month, body.currency, body.parts, body)
            for body in bodies
            if only in (None, body.client)
        ]

        def ask(books: Books) -> tuple[list[Month], list[str]]:
            rows = []
            for name, own in clients.items():
                unbilled = Unbilled(context := self._context(books, name), name, bodies)
                for month, parts in unbilled.parts().items():
                    body = self._body(context, unbilled, month, parts, ()) if own.rate(month) else None
                    rows.append(month_of(name, month, own.currency, parts, body))
                self._note(context)
            return rows, _lacks(books)

        rows, incomplete = self._ask(ask) if clients else ([], [])
        if not rows and not closed:
            self.notes.append("There is no usage to bill yet." if clients else self._how_to_start())
        return {
            "schema": SCHEMA,
            "report": "statements",
            "demo": self._access.demo,
            "incomplete": incomplete,
            "rows": sorted([*closed, *rows], key=lambda row: (row["client"].lower(), row["month"])),
        }

    def _known(self, typed: str) -> str:
        """A closed statement needs nothing of config.toml, so its clients are looked at first."""
        wanted, names = (
            typed.strip().lower(),
            {stored.client.lower(): stored.client for stored in self._stored},
        )
        if wanted not in names:
            names |= {name.lower(): name for name in configured_clients(self._settings)}
        if wanted in names:
            return names[wanted]
        hint = did_you_mean(typed, names.values()) or f" The clients are {', '.join(sorted(names.values()))}."
        raise UsageError(f"Unknown client {typed!r}.{hint if names else f' {self._how_to_start()}'}")

    def _how_to_start(self) -> str:
        return f'Add a client to {self._settings.file}:\n  [clients.acme]\n  projects = ["github.com/acme/*"]'

    def _closed(self, client: str, month: str) -> Stored | None:
        return next((stored for stored in self._stored if stored[:2] == (client, month)), None)

    def _bodies(self) -> list[Body]:
        return list(map(decoded, self._stored))

    def _ledger(self, flag: str) -> str:
        if self._access.from_url is not None:
            raise UsageError(
                f"{flag} works on this machine's ledger, so it cannot go with --from. "
                "Bring the other machines' usage here with `tokenbook machine import`."
            )
        return required_ledger(self._settings, flag)

    def _ask(self, ask: Callable[[Books], T]) -> T:
        def checked(books: Books) -> T:
            if books.ledger and books.ledger.failure:  # The logs alone lack all history.
                raise TokenbookError(f"Statements need the ledger, which failed: {books.ledger.failure}")
            return ask(books)

        return open_books(self._access, checked)

    def _context(self, books: Books, client: str) -> Context:
        return Context(books, Selection(timezone=self._timezone, filters={"client": client}))

    def _note(self, context: Context) -> None:
        self.notes += [note for note in context.notes if note not in self.notes]

    def _draft(self, books: Books, client: str, month: str, by: Sequence[str], closing: bool = False) -> Body:
        context = self._context(books, client)
        if not context.filters["client"]:
            raise TokenbookError(
                f"{client} has closed statements, but is no longer in {self._settings.file}."
            )
        if set(by) & set(OF_PEOPLE):
            context.tally("person")  # Which says what it needs.
        unbilled = Unbilled(context, client, self._bodies(), month, closing=closing)
        body = self._body(context, unbilled, month, unbilled.parts().get(month, []), by or _USUAL_BY)
        context.notes += [f"Incomplete: {lack}" for lack in _lacks(books)]
        self._note(context)
        return replace(body, entries=packed(unbilled.entries))

    def _body(
        self, context: Context, unbilled: Unbilled, month: str, parts: list[Line], by: Sequence[str]
    ) -> Body:
        (key,) = context.filters["client"]
        client, (start, end) = context.naming.clients[key], unbilled.months.bounds(month)
        if (rate := client.rate(month)) is None:
            raise TokenbookError(
                f"clients.{key} in {self._settings.file} has no exchange_rate for {month}. "
                f'Give the {client.currency} for one dollar: exchange_rate = {{ "{month}" = ... }}'
            )
        body = Body(
            client=self._known(key),
            name=client.name or key,
            issuer=client.issuer,
            month=month,
            timezone=context.zone.name,
            start=start,
            end=end,
            currency=client.currency,
            digits=digits_of(client.currency),
            exchange_rate=rate,
            markup_percent=client.markup_percent,
            prices_date=str(context.books.prices.data_date),
            demo=context.books.demo,
            incomplete=[_INCOMPLETE] if _lacks(context.books) else [],
            unpriced_models=sorted({part.names["model"] for part in parts if part.sums["unpriced_events"]}),
            by=list(by),
            lines=[],
            parts=parts,
        )
        return replace(body, lines=lines_of(body, by))


def _lacks(books: Books) -> list[str]:
    """Captured calls have no project, so what they lack is no client's."""
    if not (view := books.ledger):
        return []
    return [*view.incomplete, *([_LOST] if view.scope.ledger and began_anew(view.scope.ledger) else [])]


def _objections(body: Body, now: int, lacks: list[str]) -> list[str]:
    reasons = [f"the month has not ended in {body.timezone}"] if now < body.end else []
    if (unpriced := totals_of(body.parts)["unpriced_events"]) > 0:
        models = ", ".join(model or "an unknown model" for model in body.unpriced_models)
        reasons.append(f"there is no price for {models} ({plural(unpriced, 'request')}), so it would be free")
    return reasons + [f"the usage is incomplete ({lack})" for lack in lacks]
