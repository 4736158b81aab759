"""Books with a store that is not the ledger: captured calls, or a team's database."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.reading import Snapshot
from tokenbook.capture.stores import database_at, is_postgres
from tokenbook.pricing import Prices
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.captured import CapturedCalls
from tokenbook.settings import Settings

T = TypeVar("T")

_LOGIN_SECONDS = 2


def with_calls(location: str, books: Books, ask: Callable[[Books], T]) -> T:
    """Runs `ask` with the calls at `location` added to the books, or without them if they cannot be read."""
    try:
        with closing(database_at(location, _LOGIN_SECONDS)) as database, database.snapshot() as execute:
            if execute is None:
                return ask(books)
            incomplete = list(books.incomplete)
            store = CapturedCalls(Snapshot(execute), books.prices, incomplete, books.ledger or books.team)
            return ask(books._replace(calls=store, incomplete=incomplete))
    except DatabaseError as error:
        lack = f"Captured calls could not be read. {error}"
    return ask(books._replace(incomplete=[*books.incomplete, lack]))


def with_team(url: str, settings: Settings, prices: Prices, ask: Callable[[Books], T]) -> T:
    """What was pushed there, and the calls that were captured there."""
    from tokenbook.team.databases.connecting import connect
    from tokenbook.team.databases.database import NotSetUpError
    from tokenbook.team.databases.store import TeamStore

    url = url.strip()
    with closing(connect(url)) as database:
        team = TeamStore(database, prices) if database.is_set_up() else None
        books = Books(prices, settings, team=team)
        if is_postgres(url) and database.has_table("tokenbook_coverage"):
            return with_calls(url, books, ask)
        if team is None:
            raise NotSetUpError(database.name)
        return ask(books)
