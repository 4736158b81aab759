"""A model's prices over time, whether they come from the table or from the user."""

from collections.abc import Sequence
from datetime import date

from tokenbook.usage.query import DAY_MS

# Ascending (above this prompt size, this many dollars); the first step starts at 0. The unit is that
# of the price's name: `input_mtok` is per million tokens.
Steps = list[tuple[int, str]]

EPOCH = date(1970, 1, 1)
SEARCH_FEE = "web_searches_kcount"
_STANDARD = {"default", "standard", "auto", "on_demand"}


def tier_name(logged: str) -> str:
    tier = logged.strip().lower()
    return "" if tier in _STANDARD else tier


def midnight(day: date) -> int:
    return (day - EPOCH).days * DAY_MS


class Rule:
    """Prices that hold for one service tier, from a time on, during some hours of every day (UTC)."""

    __slots__ = ("hours", "prices", "start", "tier")

    def __init__(
        self,
        prices: dict[str, Steps],
        tier: str = "",
        start: int | None = None,
        hours: tuple[int, ...] = (),  # From and until, in milliseconds since midnight.
    ) -> None:
        self.prices = prices
        self.tier = tier
        self.start = start
        self.hours = hours

    def holds(self, at: int) -> bool:
        if self.start is not None and at < self.start:
            return False
        if self.hours:
            opens, closes = self.hours
            return (at - opens) % DAY_MS < (closes - opens) % DAY_MS
        return True

    def thresholds(self) -> set[int]:
        return {above for steps in self.prices.values() for above, _ in steps[1:]}


def times(steps: Steps, factor: float) -> Steps:
    return [(above, f"{float(dollars) * factor:.12f}".rstrip("0").rstrip(".")) for above, dollars in steps]


def _standard(rules: Sequence[Rule], at: int) -> dict[str, Steps]:
    return next((rule for rule in reversed(rules) if not rule.tier and rule.holds(at)), rules[0]).prices


def listed_prices(rules: Sequence[Rule], tier: str, at: int) -> dict[str, Steps] | None:
    """Later rules win. A tier's rule names only the prices that differ from the standard ones."""
    standard = _standard(rules, at)
    if not tier:
        return standard
    of_tier = [rule for rule in rules if rule.tier == tier]
    holding = [rule for rule in of_tier if rule.holds(at)]
    if not holding:
        # A tier's first date is the day its rates were first recorded, not the day they began. They
        # are taken to hold earlier too, unless the standard price was a different one.
        recorded = min((rule.start for rule in of_tier if rule.start is not None), default=None)
        if recorded is None or _standard(rules, recorded) != standard:
            return None
        holding = [rule for rule in of_tier if rule.start == recorded]
    return standard | {name: steps for rule in holding for name, steps in rule.prices.items()}


def for_prompt(prices: dict[str, Steps], prompt: int) -> dict[str, str]:
    """A long prompt puts the whole request on the higher rate, not just the part above the threshold."""
    return {
        name: next((dollars for above, dollars in reversed(steps) if prompt > above), steps[0][1])
        for name, steps in prices.items()
    }
