"""What each billing cycle of a subscription was worth at API prices, and how near its limits came."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple, TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span, month_end
from tokenbook.reports.engine.tally import Tally, ratio
from tokenbook.reports.engine.values import Report, Totals
from tokenbook.reports.limits.windows import series_of
from tokenbook.settings import Settings
from tokenbook.sources.registry import all_sources
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.money import from_dollars, to_dollars
from tokenbook.usage.periods import period_start
from tokenbook.usage.query import QUARTER_MS
from tokenbook.usage.readings import FIVE_HOURS, WEEK
from tokenbook.usage.spelling import did_you_mean

_SOLD_BY_PLAN = ("claude", "codex")


class Plan(NamedTuple):
    source: str
    monthly_usd: float
    renews_on: int = 1
    account: str = ""  # "" is every account that no other plan of the source names.

    def cycle(self, day: date, back: int = 0) -> date:
        """The first date of the cycle that holds `day`, or of the one `back` before it."""

        def renewal(back: int) -> date:
            last = month_end(period_start(day, "month", back=back))
            return last.replace(day=min(self.renews_on, last.day))

        return renewal(back + (day < renewal(0)))


class Cycle(Totals):
    period: str
    until: date
    plan: str
    source: str
    account: str | None
    current: bool
    price_usd: Decimal
    value_ratio: float | None
    peak_5h_percent: float | None
    peak_weekly_percent: float | None
    limits_hit: int


class Found(TypedDict):
    """A plan that the logs name, or an agent that has plans and usage."""

    source: str
    account: str
    plan: str


class Plans(Report[Cycle, Totals]):
    price_usd: Decimal
    found: list[Found]
    config_file: str


def plans(context: Context) -> Plans:
    """Cycles are whole, whatever part of them the range touches."""
    configured, rows, tallies = configured_plans(context.books.settings), list[Cycle](), []
    accounts = context.books.names("source", "account")
    for name, plan in configured.items():
        claimed = {other.account for other in configured.values() if other.source == plan.source}
        own = {plan.account} - {""} or {a for source, a in accounts if source == plan.source} - claimed
        where = {"source": {plan.source}, "account": own}
        where = {key: names.intersection(context.where.get(key, names)) for key, names in where.items()}
        if where["source"] and (where["account"] or "account" not in context.where):
            for row, tally in _cycles(context, context.narrowed(Span(), **where), name, plan):
                rows.append(row)
                tallies.append(tally)
    found = [] if configured else _found(context, accounts)
    if not (configured or found):
        context.notes.append(
            "No plan is set, and no log names one. A [plans.NAME] table in config.toml sets one."
        )
    rows.sort(key=lambda row: (row["period"], row["plan"]))
    return {
        **context.envelope("plan", rows, Tally(tallies).totals()),
        "price_usd": sum((row["price_usd"] for row in rows), Decimal()),
        "found": found,
        "config_file": context.books.settings.file,
    }


def _cycles(context: Context, own: Context, name: str, plan: Plan) -> Iterator[tuple[Cycle, Tally]]:
    days: dict[date, list[Tally]] = defaultdict(list)
    since, until = context.span
    last = plan.cycle(min(until or date.max, context.today))
    first = plan.cycle(last, context.last - 1) if context.last else since and plan.cycle(since)
    own = own.narrowed(Span(first, plan.cycle(last, -1) - timedelta(1)))
    for (day,), tally in own.tally("day").items():
        days[plan.cycle(day)].append(tally)
    peaks, hits = _limits(own, plan)
    start, price = min(days, default=last), from_dollars(plan.monthly_usd)
    while start <= last:
        tally, following = Tally(days[start]), plan.cycle(start, -1)
        row: Cycle = {
            "period": str(start),
            "until": following - timedelta(1),
            "plan": name,
            "source": plan.source,
            "account": plan.account or None,
            "current": following > context.today,
            **tally.totals(),
            "price_usd": to_dollars(price),
            "value_ratio": ratio(tally.cost, price),
            "peak_5h_percent": peaks.get((start, FIVE_HOURS)),
            "peak_weekly_percent": peaks.get((start, WEEK)),
            "limits_hit": hits[start],
        }
        yield row, tally
        start = following


def _limits(own: Context, plan: Plan) -> tuple[dict[tuple[date, int], float], dict[date, int]]:
    """By cycle, the highest reading for each length of window, and the windows that became full in it."""
    peaks: dict[tuple[date, int], float] = {}
    hits: dict[date, int] = defaultdict(int)
    readings = own.books.ledger.readings(own.query(), peaks=True) if own.books.ledger else ()
    full, cycle_of = set(), cache(lambda quarter: plan.cycle(own.zone.day(quarter * QUARTER_MS)))
    for reading, window in (pair for series in series_of(readings) for pair in series):
        cycle = cycle_of(reading.at // QUARTER_MS)
        if reading.limit == reading.source:
            peaks[cycle, reading.minutes] = max(reading.percent, peaks.get((cycle, reading.minutes), 0))
        if reading.percent >= 100 and window not in full:
            full.add(window)
            hits[cycle] += 1
    return peaks, hits


def _found(context: Context, accounts: set[tuple[str, ...]]) -> list[Found]:
    names = {(source, account): "" for source, account in accounts if source in _SOLD_BY_PLAN}
    view, sources = context.books.ledger, {source for source, _ in accounts}
    readings = (
        [r for source in sources & set(view.searched) for r in view.latest_readings(source, 0)]
        if view
        else []
    )
    for reading in sorted((reading for reading in readings if reading.plan), key=lambda reading: reading.at):
        names[reading.source, reading.account] = reading.plan
    return [
        Found(source=source, account=account, plan=plan) for (source, account), plan in sorted(names.items())
    ]


def configured_plans(settings: Settings) -> dict[str, Plan]:
    tables, file = settings.values["plans"] or {}, settings.file
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise TokenbookError(f"plans in {file} must be tables such as [plans.max].")
    sources, plans, covered = all_sources(settings.source_modules), {}, dict[tuple[str, str], str]()
    for name, table in tables.items():
        for key in table.keys() - set(Plan._fields):
            hint = did_you_mean(key, Plan._fields) or f" A plan has {', '.join(Plan._fields)}."
            raise TokenbookError(f"Unknown setting plans.{name}.{key} in {file}.{hint}")
        plan = plans[name] = Plan("", -1)._replace(**table)
        for key, is_right, expected in (
            ("source", plan.source in list(sources), 'an agent, such as "claude"'),
            (
                "monthly_usd",
                type(plan.monthly_usd) in (int, float) and 0 <= plan.monthly_usd <= 10**9,
                "a number of dollars, such as 200",
            ),
            ("renews_on", type(plan.renews_on) is int and 1 <= plan.renews_on <= 31, "a day from 1 to 31"),
            ("account", isinstance(plan.account, str), "a name in quotes"),
        ):
            if not is_right:
                raise TokenbookError(f"plans.{name}.{key} in {file} must be {expected}.")
        if (other := covered.setdefault((plan.source, plan.account), name)) != name:
            raise TokenbookError(
                f"The plans {other} and {name} in {file} cover the same usage. Give each an account."
            )
    return plans
