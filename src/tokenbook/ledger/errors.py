"""The ways in which the ledger fails."""

import sqlite3

from tokenbook.usage.errors import TokenbookError


class LedgerError(TokenbookError):
    """The ledger cannot be used as it is."""


class DamagedRowError(LedgerError):
    """A stored value is not what was written."""


class CorruptLedgerError(LedgerError):
    """Only a new file mends it."""


FAILURES = (sqlite3.Error, LedgerError)


def is_corrupt(error: BaseException) -> bool:
    """SQLITE_ERROR is how a table that is gone shows."""
    codes = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return isinstance(error, CorruptLedgerError) or primary_code(error) in codes


def primary_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def reason(error: Exception, ledger: str) -> str:
    """The error's text, naming the file if it does not yet."""
    text = str(error) if ledger in str(error) else f"{error} ({ledger})"
    return f"{text}. Run `tokenbook doctor --repair`." if is_corrupt(error) else text


class ImpossibleRecordError(TokenbookError):
    """Nothing of what came with it was stored."""
