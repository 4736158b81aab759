"""Money is a whole number of picodollars, so that a rate per token is a whole number too."""

from decimal import Context, Decimal

DIGITS = 12
DOLLAR: int = 10**DIGITS
_EXACT = Context(prec=100)


def from_dollars(dollars: float | str | Decimal) -> int:
    """A float is taken as it was written, not as its binary value."""
    return round(Decimal(str(dollars)).scaleb(DIGITS))


def to_dollars(amount: int) -> Decimal:
    return _EXACT.divide(amount, DOLLAR)
