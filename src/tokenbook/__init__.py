"""One exact ledger of what people spend on AI."""

from __future__ import annotations

TYPE_CHECKING = False  # See `cli.short_cuts.kept`.
if TYPE_CHECKING:
    from tokenbook.capture.caps.budgets import Budget as Budget
    from tokenbook.capture.errors import BudgetExceeded as BudgetExceeded
    from tokenbook.capture.errors import ReservationError as ReservationError
    from tokenbook.capture.metrics import Metrics as Metrics
    from tokenbook.recorder import Recorder as Recorder
    from tokenbook.reports.library import report as report
    from tokenbook.usage.errors import TokenbookError as TokenbookError
    from tokenbook.usage.errors import UsageError as UsageError

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "report": "reports.library",
    "Budget": "capture.caps.budgets",
    "BudgetExceeded": "capture.errors",
    "Metrics": "capture.metrics",
    "Recorder": "recorder",
    "ReservationError": "capture.errors",
    "TokenbookError": "usage.errors",
    "UsageError": "usage.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokenbook' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"tokenbook.{_HOMES[name]}"), name)
