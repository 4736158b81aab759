"""From the sums of a capture database to slices that `Prices.charge` turns into money."""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from tokenbook.capture.reading import Snapshot
from tokenbook.capture.sums import BY_ESTIMATE, BY_NOTHING, BY_REPORT, BY_TOKENS, KEYS, QUARTER_US, Sum
from tokenbook.pricing import Prices, media
from tokenbook.sources.names import tier_of
from tokenbook.usage.query import AGENT_ESTIMATE, DAY_QUARTERS, NO_COST, QUARTER_MS, REPORTED, Slice

# No model has rates for this tier, so usage that is not in tokens is never priced as 0 tokens.
_NOT_TOKENS = "not in tokens"


def as_slice(usage: Sum, prices: Prices, group: tuple[str | int, ...] = ()) -> Slice:
    # Version 1 stored Anthropic's region as the variant.
    tier = tier_of(usage.tier, "us") if usage.variant == "us" else usage.tier
    whole = Slice(
        group, usage.model, usage.provider, tier, NO_COST, usage.prompt,
        usage.first_us // 1000, usage.last_us // 1000, usage.events, usage.input, usage.cache_read,
        usage.cache_write, usage.output, usage.reasoning, usage.cache_write_1h, usage.web_searches,
        usage.cost,
    )  # fmt: skip
    if usage.basis in (BY_REPORT, BY_ESTIMATE):
        return whole._replace(logged=REPORTED if usage.basis == BY_REPORT else AGENT_ESTIMATE)
    request = (usage.model, usage.provider, tier, whole.first, usage.prompt)
    if usage.basis == BY_TOKENS and (rates := prices.rates(*request)):
        if not media.needs_adjusting(usage) or (charge := prices.charge(whole)).unpriced:
            return whole
        fees = usage.web_searches * (rates.web_search or 0)
        cost = media.adjusted(usage, prices.unit_prices(*request), charge.estimated - fees) + fees
        return whole._replace(logged=AGENT_ESTIMATE, cost=cost)
    if usage.basis != BY_NOTHING and (known := media.media_cost(usage, prices.unit_prices(*request))):
        return whole._replace(tier=_NOT_TOKENS, logged=AGENT_ESTIMATE, cost=known)
    return whole if usage.basis == BY_TOKENS else whole._replace(tier=_NOT_TOKENS)


def _straddles_a_threshold(usage: Sum, prices: Prices) -> bool:
    thresholds = prices.schedule(usage.model, usage.provider).thresholds
    return usage.events > 1 and any(usage.band < threshold < usage.prompt for threshold in thresholds)


def _steps(position: str, edges: Iterable[int]) -> str:
    """SQL for how many of these times, in milliseconds, a position in quarter hours has reached."""
    reached = (f"CASE WHEN {position} >= {-(-edge // QUARTER_MS)} THEN 1 ELSE 0 END" for edge in edges)
    return " + ".join(reached)


def _runs(sums: Iterable[Sum]) -> list[tuple[int, int, list[Sum]]]:
    """The shortest spans of whole quarter hours that cut through no sum, each with the sums in it."""
    runs: list[tuple[int, int, list[Sum]]] = []
    for usage in sorted(sums, key=attrgetter("first_us")):
        start, end = usage.first_us // QUARTER_US * QUARTER_US, (usage.last_us // QUARTER_US + 1) * QUARTER_US
        since, until, run = runs.pop() if runs and start < runs[-1][1] else (start, end, [])
        run.append(usage)
        runs.append((since, max(until, end), run))
    return runs


def sums_by_price(
    snapshot: Snapshot,
    prices: Prices,
    bounds: tuple[int, int],
    by: Sequence[str],
    periods: Sequence[str] = (),
    models: Collection[str] = (),
    *,
    splits_days: bool = False,
) -> list[Sum]:
    """`Snapshot.sums`, split further until all the calls in each sum have the same rates."""
    sums = snapshot.sums(*bounds, by, periods, models, splits_days=splits_days)
    if any(_straddles_a_threshold(usage, prices) for usage in sums):
        return snapshot.finished(*bounds, prices.bands)
    mixed = {
        usage
        for usage in sums
        if prices.changes_between(usage.model, usage.provider, usage.first_us // 1000, usage.last_us // 1000)
    }
    repriced = {usage.model for usage in mixed}
    schedules = {(u.model, prices.schedule(u.model, u.provider)) for u in sums if u.model in repriced}
    starts = _steps("quarter", {start for _, schedule in schedules for start in schedule.starts})
    time_of_day = f"quarter - quarter / {DAY_QUARTERS} * {DAY_QUARTERS}"
    hours = _steps(time_of_day, {edge for _, schedule in schedules for edge in schedule.hours})
    hourly = {model for model, schedule in schedules if schedule.hours}
    dated = repriced - hourly  # Dated prices start at midnight UTC.
    runs = _runs(usage for usage in sums if usage.model in dated)
    sums = [usage for usage in sums if usage.model not in repriced]
    for start, end, run in runs:  # By day, only the days on which a price changed are asked for again.
        if mixed.isdisjoint(run):
            sums += run
        else:
            sums += snapshot.sums(start, end, by, [*periods, starts], dated, splits_days=splits_days)
    if hourly:
        finer = [*periods, f"quarter / {DAY_QUARTERS}", *filter(None, (starts, hours))]  # Weekends differ.
        sums += snapshot.sums(*bounds, by, finer, hourly, splits_days=True)
    return sums


def sums_between(snapshot: Snapshot, start: int, end: int, prices: Prices) -> list[Sum]:
    """Whole quarter hours come from the stored sums, and the two ends from the calls themselves."""
    first, last = -(-start // QUARTER_US) * QUARTER_US, end // QUARTER_US * QUARTER_US
    if first >= last:
        return snapshot.finished(start, end, prices.bands)
    sums = sums_by_price(snapshot, prices, (first, last), KEYS[1:])
    return sums + snapshot.finished(start, first, prices.bands) + snapshot.finished(last, end, prices.bands)


def is_uncertain(usage: Sum) -> bool:
    """Whether the provider may have billed more than was recorded."""
    return usage.kind != "parent" and usage.state in ("pending", "partial", "unknown")


def lacks_usage(usage: Sum) -> bool:
    """Whether work was done and no counters came back. An agent can fail after much of it."""
    did_work = usage.state == "succeeded" or (usage.kind, usage.state) == ("session", "failed")
    return did_work and usage.kind != "parent" and usage.basis == BY_NOTHING
