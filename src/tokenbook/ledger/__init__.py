"""The SQLite file of what was read from logs. See docs/architecture.md."""

from tokenbook.ledger.access import consult
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.view import View

__all__ = ["Scope", "View", "consult"]
