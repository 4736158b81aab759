"""What capture raises."""

from tokenbook.usage.errors import TokenbookError


class DatabaseError(TokenbookError):
    """A database could not be reached, read or written. The message never holds a password."""


class ReservationError(TokenbookError):
    """The call's row could not be written, so the call was not made."""

    def __reduce__(self) -> tuple[type["ReservationError"], tuple[object, ...]]:
        # Instrumented clients raise a subclass made at run time, which pickle could not find again.
        return ReservationError, self.args


class BudgetExceeded(ReservationError):
    """The call could have passed an enforced budget, so it was not made. `budget` is that budget's name."""

    def __init__(self, message: str, budget: str = "") -> None:
        super().__init__(message)
        self.budget = budget

    def __reduce__(self) -> tuple[type[ReservationError], tuple[object, ...]]:
        return BudgetExceeded, (str(self), self.budget)
