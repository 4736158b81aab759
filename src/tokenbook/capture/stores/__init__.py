"""Where calls are kept: SQLite or PostgreSQL, behind one small interface."""

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.stores.database import Database


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def database_at(location: str, timeout: float = 5, *, writable: bool = False) -> Database:
    """Nothing is opened until the first use. Only a writable database is ever created."""
    if is_postgres(location):
        from tokenbook.capture.stores.postgres import Postgres

        return Postgres(location, timeout, writable)
    # Path(url) drops a slash. What is left would make a file, with the password in its name.
    is_url = "://" in location or location.lstrip().lower().startswith(("postgresql:", "postgres:"))
    if is_url or "password=" in location or location in ("", ":memory:"):
        raise DatabaseError("The capture database must be the path of a file, or a postgresql:// URL.")
    from tokenbook.capture.stores.sqlite import Sqlite

    return Sqlite(location, timeout, writable)
