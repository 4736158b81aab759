"""The SQLite store of what was read from logs. See docs/architecture.md."""

from tokenbook.ledger.access import consult
from tokenbook.ledger.query.snapshot import View
from tokenbook.ledger.scope import Scope

__all__ = ["Scope", "View", "consult"]
