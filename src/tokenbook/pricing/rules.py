"""A model's prices over time, whether they come from the table or from the user."""

from collections.abc import Sequence
from datetime import date, timedelta

from tokenbook.usage.query import DAY_MS, MINUTE_MS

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


def day_of(at: int) -> date:
    return EPOCH + timedelta(milliseconds=at)


def clock(since_midnight: int) -> str:
    return "{:02}:{:02}".format(*divmod(since_midnight // MINUTE_MS, 60))


class Rule:
    """Prices that hold for one service tier, from a time on, during some hours of every day (UTC)."""

    __slots__ = ("hours", "prices", "start", "tier", "weekdays_from")

    def __init__(
        self,
        prices: dict[str, Steps],
        tier: str = "",
        start: int | None = None,
        hours: tuple[int, ...] = (),  # From and until, in milliseconds since midnight.
        weekdays_from: int | None = None,  # From then on, it does not hold at weekends.
    ) -> None:
        self.prices = prices
        self.tier = tier
        self.start = start
        self.hours = hours
        self.weekdays_from = weekdays_from

    def rests(self, at: int) -> bool:
        is_weekend = at // DAY_MS % 7 in (2, 3)  # Day 0 was a Thursday.
        return is_weekend and self.weekdays_from is not None and at >= self.weekdays_from

    def holds(self, at: int) -> bool:
        if (self.start is not None and at < self.start) or self.rests(at):
            return False
        if self.hours:
            opens, closes = self.hours
            return (at - opens) % DAY_MS < (closes - opens) % DAY_MS
        return True

    def thresholds(self) -> set[int]:
        return {above for steps in self.prices.values() for above, _ in steps[1:]}


def times(steps: Steps, factor: float) -> Steps:
    return [(above, f"{float(dollars) * factor:.12f}".rstrip("0").rstrip(".")) for above, dollars in steps]


def in_proportion(tier: dict[str, Steps], then: dict[str, Steps], now: dict[str, Steps]) -> dict[str, Steps]:
    """A tier's prices beside the standard ones `now`, given those that it had beside the ones `then`."""

    def factor(name: str) -> float:
        name = name if name in tier and name in then else "output_mtok" if "output" in name else "input_mtok"
        base = float(then[name][0][1]) if name in tier and name in then else 0
        return float(tier[name][0][1]) / base if base else 1

    # A price that the tier leaves at the standard one stays there.
    changed = (name for name in now if name.endswith("_mtok") and (name in tier or name not in then))
    return {
        name: tier[name] if now[name] == then.get(name) else times(now[name], factor(name))
        for name in changed
    }


def _standard(rules: Sequence[Rule], at: int) -> dict[str, Steps]:
    return next((rule for rule in reversed(rules) if not rule.tier and rule.holds(at)), rules[0]).prices


def listed_prices(rules: Sequence[Rule], tier: str, at: int) -> dict[str, Steps] | None:
    """Later rules win. A tier's rule names only the prices that differ from the standard ones."""
    standard = _standard(rules, at)
    if not tier:
        return standard
    of_tier = [rule for rule in rules if rule.tier == tier]
    holding = [rule for rule in of_tier if rule.holds(at)]
    if holding:
        return standard | {name: steps for rule in holding for name, steps in rule.prices.items()}
    # A tier's first date is the day its rates were first recorded, not the day they began. Tiers are sold
    # as multiples of the standard price, so earlier requests get the same multiple.
    first = min(of_tier, key=lambda rule: rule.start or 0, default=None)
    if first is None or first.start is None:
        return None
    then = _standard(rules, first.start)
    return standard | (first.prices if then == standard else in_proportion(first.prices, then, standard))


def for_prompt(prices: dict[str, Steps], prompt: int) -> dict[str, str]:
    """A long prompt puts the whole request on the higher rate, not just the part above the threshold."""
    return {
        name: next((dollars for above, dollars in reversed(steps) if prompt > above), steps[0][1])
        for name, steps in prices.items()
    }
