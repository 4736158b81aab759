"""Dollars to lines in a client's currency that add up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from math import floor

from tokenbook.reports.billing.body import Body, Line
from tokenbook.usage.money import DOLLAR

# ISO 4217's minor units. Every other currency has two.
_DIGITS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}


def digits_of(currency: str) -> int:
    return next((digits for digits, codes in _DIGITS.items() if currency in codes.split()), 2)


def in_currency(units: int, digits: int) -> Decimal:
    return Decimal(f"{units}E-{digits}")


def apportion(exact: Sequence[Fraction]) -> list[int]:
    """Each rounded up or down, so that they add up to their sum rounded half up. Large remainders go up."""
    whole = [floor(share) for share in exact]
    missing = floor(sum(exact) + Fraction(1, 2)) - sum(whole)
    for at in sorted(range(len(exact)), key=lambda at: whole[at] - exact[at])[:missing]:
        whole[at] += 1
    return whole


def lines_of(body: Body, by: Sequence[str]) -> list[Line]:
    """The month's own usage first, then the adjustments. Their total is the same for any `by`."""
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for part in body.parts:
        groups[part.adjusts, *(part.names.get(dimension, "") for dimension in by)].update(part.sums)
    ordered = sorted(groups.items())
    factor = Fraction(body.exchange_rate) * (100 + Fraction(body.markup_percent)) / 100 * 10**body.digits
    amounts = apportion([factor * (sums["reported"] + sums["estimated"]) / DOLLAR for _, sums in ordered])
    return [
        Line(adjusts, dict(zip(by, names, strict=True)), dict(sums), amount)
        for ((adjusts, *names), sums), amount in zip(ordered, amounts, strict=True)
    ]
