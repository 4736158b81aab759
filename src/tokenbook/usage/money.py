"""Money is a whole number of picodollars, so that a rate per token is a whole number too."""

from decimal import Decimal

DIGITS = 12
DOLLAR: int = 10**DIGITS


def from_dollars(dollars: float | str | Decimal) -> int:
    """A float is taken as it was written, not as its binary value."""
    return round(Decimal(str(dollars)).scaleb(DIGITS))


def to_dollars(amount: int) -> Decimal:
    whole, fraction = divmod(abs(amount), DOLLAR)
    return Decimal(f"{'-' if amount < 0 else ''}{whole}.{fraction:0{DIGITS}}".rstrip("0").rstrip("."))
