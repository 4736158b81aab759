"""Books that are kept in a team's database."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from tokenbook.capture.stores import is_postgres
from tokenbook.pricing import Prices
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.captured import with_calls
from tokenbook.settings import Settings
from tokenbook.team.databases.connecting import connect
from tokenbook.team.databases.database import NotSetUpError
from tokenbook.team.databases.store import TeamStore

T = TypeVar("T")


def with_team(url: str, settings: Settings, prices: Prices, ask: Callable[[Books], T]) -> T:
    """What was pushed there, and the calls that were captured there."""
    url = url.strip()
    with closing(connect(url)) as database:
        stores = [TeamStore(database, prices)] if database.is_set_up() else []
        books = Books(stores, prices, settings)
        if is_postgres(url) and database.has_table("tokenbook_coverage"):
            return with_calls(url, books, ask)
        if not stores:
            raise NotSetUpError(database.name)
        return ask(books)
