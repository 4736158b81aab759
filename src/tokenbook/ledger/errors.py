"""The ways in which the ledger fails."""

import sqlite3

from tokenbook.usage.errors import TokenbookError


class LedgerError(TokenbookError):
    """The ledger cannot be used as it is."""


class DamagedRowError(LedgerError):
    """A stored value is not what was written."""


FAILURES = (sqlite3.Error, LedgerError)


def reason(error: Exception, ledger: str) -> str:
    """The error's text, naming the file if it does not yet."""
    return str(error) if ledger in str(error) else f"{error} ({ledger})"


class ImpossibleRecordError(TokenbookError):
    """Nothing of what came with it was stored."""
