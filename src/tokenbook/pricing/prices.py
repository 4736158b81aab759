"""The rates of a request, and the one place where usage becomes money."""

from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, NamedTuple

from tokenbook.pricing.local import LOCAL, is_local
from tokenbook.pricing.names import ModelName, key, provider_id
from tokenbook.pricing.regions import GEMINI_SINCE, SURCHARGE, costs_more, split_tier
from tokenbook.pricing.rules import SEARCH_FEE, Rule, Steps, for_prompt, listed_prices, tier_name, times
from tokenbook.pricing.table import Limits, Table
from tokenbook.usage.query import DAY_MS, NO_COST, REPORTED, Slice

if TYPE_CHECKING:
    from decimal import Decimal

    from tokenbook.pricing.custom import OwnPrice


class Rates(NamedTuple):
    """Picodollars per token."""

    entry: str  # `provider/model` in the table, LOCAL, or the model as config.toml names it.
    custom: bool  # Whether it is the user's own price.
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    reasoning: int  # Nearly always the same as `output`.
    request: int  # A fee for each request, which few models have.
    web_search: int | None  # The fee for one, if it is known.


class Charge(NamedTuple):
    """Picodollars. A slice is in exactly one of reported, estimated and unpriced."""

    reported: int
    estimated: int
    unpriced: bool
    entry: str  # The entry that matches the model, even where a logged cost was used instead.
    cache_savings: int  # What the cache reads would have cost more as plain input.
    real: "Charge | None" = None  # Of a what-if figure, the charge at the slice's own model.


_UNPRICED = Charge(0, 0, True, "", 0)
_FREE = {name: [(0, "0")] for name in ("input_mtok", "output_mtok", SEARCH_FEE)}


def _rates(entry: str, custom: bool, dollars: dict[str, str]) -> Rates | None:
    def rate(name: str, otherwise: int, scale: int = 10**6) -> int:
        return round(float(dollars[name]) * scale) if name in dollars else otherwise

    if "input_mtok" not in dollars:
        return None
    # Tokens with no rate of their own cost the same as the wider kind that they belong to.
    input, output = rate("input_mtok", 0), rate("output_mtok", 0)
    write = rate("cache_write_mtok", input)
    return Rates(
        entry,
        custom,
        input,
        rate("cache_read_mtok", input),
        rate("cache_write_5m_mtok", write),
        rate("cache_write_1h_mtok", write),
        output,
        rate("output_reasoning_mtok", output),
        rate("requests_kcount", 0, scale=10**9),
        rate(SEARCH_FEE, 0, scale=10**9) if SEARCH_FEE in dollars else None,
    )


class Schedule:
    """All that prices one model at one provider, and the points at which its rates may change."""

    __slots__ = ("entry", "hours", "is_local", "known", "listed", "own", "starts", "thresholds", "weekly")

    def __init__(self, entry: str, listed: list[Rule], own: "list[OwnPrice]", is_local: bool) -> None:
        self.entry = entry
        self.is_local = is_local
        self.listed = listed
        self.own = own
        rules = listed + [price.rule for price in own]
        starts = {rule.start for rule in rules if rule.start is not None}
        if costs_more(entry, "regional", GEMINI_SINCE) != costs_more(entry, "regional", 0):
            starts.add(GEMINI_SINCE)
        self.starts = sorted(starts)
        self.hours = sorted({edge for rule in rules for edge in rule.hours})
        self.thresholds = sorted({above for rule in rules for above in rule.thresholds()})
        self.weekly = next((rule for rule in listed if rule.weekdays_from is not None), None)
        self.known: dict[tuple[str, int, int, int], Rates | None] = {}

    def split_like(self, other: "Schedule") -> None:
        """Stores keep apart what a schedule does, so their slices then have one rate in both."""
        self.starts = sorted({*self.starts, *other.starts})
        self.hours = sorted({*self.hours, *other.hours})
        self.thresholds = sorted({*self.thresholds, *other.thresholds})

    def rests(self, at: int) -> bool:
        """Whether this is a day without peak hours."""
        return self.weekly is not None and self.weekly.rests(at)

    def prices(self, tier: str, at: int) -> tuple[str, bool, dict[str, Steps]]:
        """The entry, whether it is the user's own, and its prices: none if the request is unpriced."""
        tier = tier_name(tier)
        for own in self.own:
            if own.rule.tier == tier and own.rule.holds(at):
                standard = listed_prices(self.listed, "", at) if self.listed else None
                fee = {name: steps for name, steps in (standard or {}).items() if name == SEARCH_FEE}
                return own.model, True, fee | own.rule.prices
        service, region = split_tier(tier)
        if region:
            entry, custom, prices = self.prices(service, at)
            if costs_more(self.entry, region, at):
                by_token = (name for name in prices if name.endswith("_mtok"))
                prices = prices | {name: times(prices[name], SURCHARGE) for name in by_token}
            return entry, custom, prices
        if self.is_local:
            return LOCAL, False, _FREE
        return self.entry, False, (self.listed and listed_prices(self.listed, tier, at)) or {}


class Prices:
    """`custom` is the `prices` value of config.toml. `priced_as` is the model for `what_if`."""

    def __init__(
        self, custom: object = None, table: Table | None = None, priced_as: str | None = None
    ) -> None:
        self.table = table or Table.newest()
        self.data_date = self.table.date
        self.own: dict[str, list[OwnPrice]] = {}
        if custom not in (None, {}):
            from tokenbook.pricing.custom import own_prices

            self.own = own_prices(custom)
        own_bands = (
            above for prices in self.own.values() for own in prices for above in own.rule.thresholds()
        )
        # The ascending prompt sizes above which some model's rates change.
        self.bands = tuple(sorted({*self.table.bands, *own_bands}))
        self._schedules: dict[tuple[str, str], Schedule] = {}
        self.priced_as = priced_as

    def schedule(self, model: str, provider: str) -> Schedule:
        if (schedule := self._schedules.get((model, provider))) is None:
            name = ModelName(model)
            entry = self.table.match(name, provider)
            providers = ("", key(provider), provider_id(provider, self.table.providers))
            own = [own for form in name.forms for own in self.own.get(form, ()) if own.provider in providers]
            local = is_local(model, provider)
            listed = [] if local else self.table.entry(entry).rules
            schedule = self._schedules[model, provider] = Schedule(entry, listed, own, local)
            if self.priced_as:
                schedule.split_like(self.schedule(self.priced_as, ""))
        return schedule

    def limits(self, model: str, provider: str) -> Limits:
        """What the biller lists, else what the model's maker does."""
        name = ModelName(model)
        billed = self.table.entry(self.table.match(name, provider)).limits
        made = self.table.entry(self.table.match(ModelName(name.bare), "")).limits
        return Limits(*(first or second for first, second in zip(billed, made, strict=True)))

    def rates(self, model: str, provider: str, tier: str, at: int, prompt: int) -> Rates | None:
        """The rates of a request at `at` (Unix milliseconds) with `prompt` tokens in. None is unpriced."""
        schedule = self._schedules.get((model, provider)) or self.schedule(model, provider)
        case = (
            tier,
            bisect_right(schedule.starts, at),
            bisect_right(schedule.hours, at % DAY_MS) if schedule.hours and not schedule.rests(at) else -1,
            bisect_left(schedule.thresholds, prompt),
        )
        try:
            return schedule.known[case]
        except KeyError:
            entry, custom, prices = schedule.prices(tier, at)
            rates = schedule.known[case] = _rates(entry, custom, for_prompt(prices, prompt))
            return rates

    def unit_prices(self, model: str, provider: str, tier: str, at: int, prompt: int) -> "dict[str, Decimal]":
        """Every price of such a request in dollars, by genai-prices' names, such as `input_audio_mtok`."""
        from decimal import Decimal

        _, _, prices = self.schedule(model, provider).prices(tier, at)
        return {name: Decimal(dollars) for name, dollars in for_prompt(prices, prompt).items()}

    def changes_between(self, model: str, provider: str, first: int, last: int) -> bool:
        """Whether two requests within [first, last] may have different rates because of their times."""
        schedule = self.schedule(model, provider)
        if bisect_right(schedule.starts, first) != bisect_right(schedule.starts, last):
            return True
        return any((edge - first - 1) % DAY_MS < last - first for edge in schedule.hours)

    def lack(self, usage: Slice) -> str:
        """What an unpriced slice has no price for: its model, or only that model's tier or searches."""
        model, provider, at, prompt = usage.model, usage.provider, usage.first, usage.prompt
        if self.rates(model, provider, usage.tier, at, prompt):
            return f"web searches by {model}"
        if self.rates(model, provider, "", at, prompt):
            return f"the {split_tier(usage.tier)[0]} tier of {model}"
        return model

    def as_supposed(self, usage: Slice) -> Slice:
        """The same tokens on the same dates at `priced_as`, in its standard tier if it lacks theirs."""
        other = usage._replace(model=self.priced_as or usage.model, provider="", logged=NO_COST, cost=0)
        has_tier = not other.tier or self.rates(other.model, "", other.tier, other.first, other.prompt)
        return other if has_tier else other._replace(tier="")

    def what_if(self, usage: Slice) -> Charge:
        return self.charge(self.as_supposed(usage))._replace(real=self.charge(usage))

    def charge(self, usage: Slice) -> Charge:
        """Trusts the provider's figure, then the user's price, the agent's estimate and the table.

        The whole slice is priced at its first moment: split one for which `changes_between` is true.
        """
        # Unpacking, and `tuple.__new__` below, halve the time of a call that exports make for every request.
        (_, model, provider, tier, logged, prompt, at, _, events,
         fresh, read, written, output, reasoning, written_1h, searches, cost) = usage  # fmt: skip
        rates = self.rates(model, provider, tier, at, prompt)
        if rates is None or (searches and rates.web_search is None):
            if logged == REPORTED:
                return Charge(cost, 0, False, "", 0)
            return Charge(0, cost, False, "", 0) if logged and cost else _UNPRICED
        (entry, custom, per_input, per_read, per_write, per_write_1h, per_output, per_reasoning,
         fee, per_search) = rates  # fmt: skip
        savings = read * (per_input - per_read)
        if logged == REPORTED:
            return tuple.__new__(Charge, (cost, 0, False, entry, savings, None))
        if custom or not (logged and cost) or entry == LOCAL:
            cost = (
                fresh * per_input
                + read * per_read
                + (written - written_1h) * per_write
                + written_1h * per_write_1h
                + (output - reasoning) * per_output
                + reasoning * per_reasoning
                + events * fee
                + searches * (per_search or 0)
            )
        return tuple.__new__(Charge, (0, cost, False, entry, savings, None))
