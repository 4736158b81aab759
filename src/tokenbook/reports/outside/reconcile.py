"""What a provider billed against what was recorded, by UTC day and model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cache

from tokenbook.capture.reading import in_microseconds
from tokenbook.pricing.names import ModelName, provider_id
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.call_costs import is_uncertain, lacks_usage
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection, listed, trim
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.sources.exports.bills import Bill
from tokenbook.sources.names import provider_of
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import APP
from tokenbook.usage.money import DOLLAR, to_dollars
from tokenbook.usage.query import local_day_sql

_BUCKETS = ("input", "cache_read", "cache_write", "output")
_SIDE_SHARE = 0.1  # An agent's own side calls are taken to be at most this much of its day.


class Compared(Totals):
    """What the exports do not hold is None. A difference is billed less recorded."""

    billed_input: int | None
    billed_cache_read: int | None
    billed_cache_write: int | None
    billed_output: int | None
    billed_total: int | None
    billed_usd: Decimal | None
    list_usd: Decimal | None
    difference: int | None
    difference_usd: Decimal | None


class ComparedDay(Compared):
    day: date
    model: str
    cause: str | None  # None where the two agree.


class Reconciliation(Report[ComparedDay, Compared]):
    provider: str
    exports: list[str]
    omitted: int
    differing: int
    tokens_off_percent: float | None
    cost_off_percent: float | None
    tolerance_percent: float
    within_tolerance: bool


@dataclass
class _Pair:
    """Both sides of one day and model."""

    model: str = ""
    billed: Counter[str] = field(default_factory=Counter)
    recorded: Tally = field(default_factory=Tally)
    by_agents: bool = False
    uncertain: bool = False

    @property
    def billed_total(self) -> int:
        return sum(self.billed[bucket] for bucket in _BUCKETS)

    @property
    def tokens_off(self) -> int:
        """Cache writes go with input here, as many logs and one export do not tell them apart."""
        gaps: dict[str, int] = {
            bucket: self.billed[bucket] - getattr(self.recorded, bucket) for bucket in _BUCKETS
        }
        return abs(gaps["input"] + gaps["cache_write"]) + abs(gaps["cache_read"]) + abs(gaps["output"])

    def cost_off(self, billed: str = "cost") -> int:
        return max(
            abs(self.billed[billed] - self.recorded.cost) - self.billed["rounding"] - DOLLAR // 10**9, 0
        )


def reconcile(
    access: Access, selection: Selection, bills: Sequence[Bill], tolerance: float, top: int
) -> tuple[Reconciliation, list[str]]:
    """The notes beside the report are for stderr."""
    if not 0 <= tolerance <= 100:
        raise UsageError(f"--tolerance takes a percentage from 0 to 100, not {tolerance:g}.")
    if (selection.timezone or "UTC").upper() != "UTC":
        raise UsageError("Providers bill by UTC day, so reconcile takes no other --timezone.")
    if (
        len({bill.provider for bill in bills}) > 1
        or sum(bill.has_tokens for bill in bills) > 1
        or sum(bill.has_cost for bill in bills) > 1
    ):
        given = " and ".join(bill.title for bill in bills)
        raise UsageError(
            f"Give one export, or one provider's usage export with its cost export; not {given}."
        )

    def ask(books: Books) -> tuple[Reconciliation, list[str]]:
        context = Context(books, selection._replace(timezone="UTC"))
        return _Comparison(context, bills).report(tolerance, top), context.notes

    return open_books(access, ask, selection)


@cache
def _family(model: str) -> str:
    """`Claude Sonnet 4.5`, `claude-sonnet-4-5-20250929` and `anthropic/claude-4.5-sonnet` are one model."""
    words = re.split("[-_]", ModelName(model.partition(":")[0] if "/" in model else model).bare)
    return " ".join(sorted(words, key=lambda word: "" if word.isdigit() else word))


def _covered(bills: Sequence[Bill], notes: list[str]) -> tuple[date, date]:
    """Where only one export has a model's usage, the other's range ended, and its lack is no difference."""
    firsts, lasts = ([end(day for day, _ in bill.lines) for bill in bills] for end in (min, max))
    used = [
        day for bill in bills for (day, model), line in bill.lines.items() if model and any(line.values())
    ]
    first = max(firsts) if any(day < max(firsts) for day in used) else min(firsts)
    last = min(lasts) if any(day > min(lasts) for day in used) else max(lasts)
    spans = " and ".join(f"{start} to {end}" for start, end in zip(firsts, lasts, strict=True))
    if max(firsts) > min(lasts):
        raise UsageError(f"The exports cover {spans}, so they have no day in common. Give one at a time.")
    if (first, last) != (min(firsts), max(lasts)):
        notes.append(f"The exports cover {spans}. For the days that only one has, give it alone.")
    return first, last


class _Comparison:
    def __init__(self, context: Context, bills: Sequence[Bill]) -> None:
        self._bills, self._provider = bills, bills[0].provider
        self._has_tokens = any(bill.has_tokens for bill in bills)
        self._has_cost = any(bill.has_cost for bill in bills)
        # An export that was not grouped by model is compared day by day.
        self._by_model = all(
            any(model for _, model in bill.lines)
            or not any(any(line.values()) for line in bill.lines.values())
            for bill in bills
        )
        first, last = _covered(bills, context.notes)
        since, until = context.span.since or first, context.span.until or last
        if since > last or until < first:
            raise UsageError(f"The export covers {first} to {last}, which is outside the range.")
        self._context = context.narrowed(Span(since, until))
        self._pairs: dict[tuple[date, str], _Pair] = defaultdict(_Pair)
        self._add_recorded()
        self._add_billed(since, until)
        self._mark_uncertain()
        self._agents_days, self._models_days = Counter[date](), defaultdict[str, list[_Pair]](list)
        for (day, family), pair in self._pairs.items():
            self._agents_days[day] += self._sizes(pair)[1] * pair.by_agents
            self._models_days[family].append(pair)

    def _pair(self, day: date, model: str) -> _Pair:
        model = model if self._by_model else ""
        pair = self._pairs[day, _family(model)]
        pair.model = pair.model or model
        return pair

    def _is_billed_here(self, provider: str, model: str) -> bool:
        if "provider" in self._context.where:
            return provider in self._context.where["provider"]
        known = self._context.books.prices.table.providers
        return provider_id(provider or provider_of(model), known) == self._provider

    def _add_recorded(self) -> None:
        context = self._context
        names = [names for names in context.books.names("provider", "model") if self._is_billed_here(*names)]
        chosen = context.narrowed(provider={provider for provider, _ in names})
        for (day, source), usage, charge in chosen.charged("day", "source"):
            if self._is_billed_here(usage.provider, usage.model):
                pair = self._pair(day, usage.model)
                pair.recorded.add(usage, charge)
                pair.by_agents |= source != APP

    def _add_billed(self, since: date, until: date) -> None:
        typed = [name.lower() for name in listed(self._context.selection.names("model"))]
        if typed and not self._by_model:
            raise UsageError("--model needs an export that is grouped by model.")
        chosen = {_family(model) for model in (*typed, *self._context.filters.get("model", ()))}
        for bill in self._bills:
            for (day, model), billed in bill.lines.items():
                is_chosen = not typed or _family(model) in chosen or any(name in model for name in typed)
                if is_chosen and since <= day <= until and any(billed.values()):
                    self._pair(day, model).billed.update(billed)

    def _mark_uncertain(self) -> None:
        if (calls := self._context.books.calls) is None:
            return
        query = self._context.query()
        bounds = in_microseconds(query.start, query.end)
        by = ("kind", "provider", "model", "state", "basis")
        sums = calls.snapshot.sums(*bounds, by, [local_day_sql(query.offsets)])
        for usage in (*sums, *calls.snapshot.pending(*bounds)):
            key = self._context.zone.day(usage.first_us // 1000), _family(usage.model * self._by_model)
            is_open = is_uncertain(usage) or lacks_usage(usage)
            if is_open and key in self._pairs and self._is_billed_here(usage.provider, usage.model):
                self._pairs[key].uncertain = True

    def _sizes(self, pair: _Pair) -> tuple[int, int]:
        """Billed and recorded: in tokens, else in dollars before discounts."""
        if self._has_tokens:
            return pair.billed_total, pair.recorded.total
        return pair.billed["list"], pair.recorded.cost

    def _off(self, pair: _Pair) -> tuple[int, int]:
        return pair.tokens_off * self._has_tokens, pair.cost_off() * self._has_cost

    def _cause(self, day: date, family: str, pair: _Pair) -> str | None:
        tokens_off, cost_off = self._off(pair)
        billed, recorded = self._sizes(pair)
        if not (tokens_off or cost_off):
            return None
        if not tokens_off:
            if self._by_model and not pair.model:
                return "fees"
            if self._has_tokens or pair.recorded.unpriced_events or not pair.cost_off("list"):
                return "price"
            if self._is_off_by_one_ratio(family):
                return "price"
        if billed == recorded:
            return "kinds"
        if billed < recorded:
            return "not_billed"
        if pair.uncertain:
            return "uncertain"
        could_be_an_agents = pair.by_agents or not recorded
        is_small = billed - recorded <= _SIDE_SHARE * self._agents_days[day]
        return "unlogged" if could_be_an_agents and is_small else "elsewhere"

    def _is_off_by_one_ratio(self, family: str) -> bool:
        """Without tokens, only that tells a wrong rate from missing usage."""
        sizes = list(map(self._sizes, self._models_days[family]))
        if len(sizes) < 2 or not all(billed > 0 and recorded for billed, recorded in sizes):
            return False
        ratios = [billed / recorded for billed, recorded in sizes]
        return max(ratios) <= 1.01 * min(ratios)

    def _compared(self, pair: _Pair) -> Compared:
        def tokens(count: int) -> int | None:
            return count if self._has_tokens else None

        def dollars(amount: int) -> Decimal | None:
            return to_dollars(amount) if self._has_cost else None

        return {
            **pair.recorded.totals(),
            "billed_input": tokens(pair.billed["input"]),
            "billed_cache_read": tokens(pair.billed["cache_read"]),
            "billed_cache_write": tokens(pair.billed["cache_write"]),
            "billed_output": tokens(pair.billed["output"]),
            "billed_total": tokens(pair.billed_total),
            "billed_usd": dollars(pair.billed["cost"]),
            "list_usd": dollars(pair.billed["list"]),
            "difference": tokens(pair.billed_total - pair.recorded.total),
            "difference_usd": dollars(pair.billed["cost"] - pair.recorded.cost),
        }

    def report(self, tolerance: float, top: int) -> Reconciliation:
        pairs = self._pairs
        ranked = sorted(sorted(pairs), key=lambda key: self._off(pairs[key]), reverse=True)
        rows: list[ComparedDay] = [
            {"day": day, "model": pair.model, **self._compared(pair), "cause": self._cause(day, family, pair)}
            for day, family in ranked
            for pair in [pairs[day, family]]
        ]
        whole = _Pair(recorded=Tally(pair.recorded for pair in pairs.values()))
        for pair in pairs.values():
            whole.billed.update(pair.billed)
        # Too much on one day does not make up for too little on another.
        tokens_off = _percent(sum(self._off(pair)[0] for pair in pairs.values()), whole.billed_total)
        cost_off = _percent(sum(self._off(pair)[1] for pair in pairs.values()), whole.billed["cost"])
        shown, omitted = trim(rows, top)
        report = self._context.envelope("reconcile", shown, self._compared(whole))
        return {
            **report,
            "provider": self._provider,
            "exports": [bill.title for bill in self._bills],
            "omitted": omitted,
            "differing": sum(row["cause"] is not None for row in rows),
            "tokens_off_percent": round(tokens_off, 4) if self._has_tokens else None,
            "cost_off_percent": round(cost_off, 4) if self._has_cost else None,
            "tolerance_percent": tolerance,
            "within_tolerance": max(tokens_off, cost_off) <= tolerance,
        }


def _percent(off: int, billed: int) -> float:
    return 100 * off / abs(billed) if billed else 100.0 * bool(off)
