"""genai-prices' own arithmetic is the oracle for the shipped table."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise, product
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers
from genai_prices.types import ClauseEquals, ClauseOr, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from tokenbook.pricing import Prices
from tokenbook.pricing.build import installed_table
from tokenbook.pricing.table import SHIPPED, Table
from tokenbook.usage.query import Slice

# genai-prices' notes say that it wrongly charges peak rates before these days; test_charges.py covers them.
PEAK_HOURS_BEGAN = {
    "deepseek/deepseek-v4-pro": date(2026, 8, 17),
    "deepseek/deepseek-v4-flash": date(2026, 9, 10),
}
TICK = timedelta(milliseconds=1)
COUNTS = {
    "input": 701,
    "cache_read": 5003,
    "cache_write": 1009,
    "cache_write_1h": 307,
    "output": 211,
    "reasoning": 53,
}


def ms(moment):
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // TICK


def conditions(model):
    return (model.prices if isinstance(model.prices, list) else []) + (model.price_variants or [])


def moments(provider, model):
    """Both sides of every change of date and of hour."""
    days, clocks = {date(2023, 6, 1), date(2028, 6, 1)}, {time(0, tzinfo=UTC)}
    for condition in conditions(model):
        match condition.constraint:
            case StartDateConstraint(day):
                days.add(day)
            case TimeOfDateConstraint(opens, closes):
                clocks |= {opens, closes}
    edges = [datetime.combine(day, clock) for day, clock in product(days, clocks)]
    both_sides = sorted(edges + [edge - TICK for edge in edges])
    since = PEAK_HOURS_BEGAN.get(f"{provider.id}/{model.id}", date.min)
    return [moment for moment in both_sides if moment.date() >= since]


def thresholds(model):
    lists = [condition.prices for condition in conditions(model)]
    lists += [] if isinstance(model.prices, list) else [model.prices]
    tiered = [price for prices in lists for price in vars(prices).values() if isinstance(price, TieredPrices)]
    return {tier.start for price in tiered for tier in price.tiers}


def exact_names(clause):
    if isinstance(clause, ClauseOr):
        return [name for inner in clause.or_ for name in exact_names(inner)]
    return [clause.equals] if isinstance(clause, ClauseEquals) else []


def contexts(model, moment):
    yield "", None
    for variant in model.price_variants or []:
        ((setting, tier),) = variant.when.items()
        recorded = variant.constraint is None or variant.constraint.active(moment)
        if recorded and setting in ("service_tier", "speed", "processing"):
            yield tier, variant.when


def test_the_shipped_table_is_made_from_the_installed_genai_prices():
    made = installed_table(Table.read(SHIPPED).date)
    is_current = made == Path(SHIPPED).read_bytes()
    assert is_current, "Run: python scripts/make_price_table.py"


@pytest.mark.parametrize("provider", providers, ids=lambda provider: provider.id)
def test_every_model_date_tier_and_prompt_size_costs_what_genai_prices_says(provider):
    prices = Prices()
    compared = 0
    for model in provider.models:
        sizes = {8000} | {above + more for above in thresholds(model) for more in (0, 1)}
        for moment, prompt in product(moments(provider, model), sizes):
            counts = COUNTS | {"input": prompt - COUNTS["cache_read"] - COUNTS["cache_write"]}
            usage = Usage(
                input_tokens=prompt,
                cache_read_tokens=counts["cache_read"],
                cache_write_tokens=counts["cache_write"],
                cache_write_1h_tokens=counts["cache_write_1h"],
                output_tokens=counts["output"],
                output_reasoning_tokens=counts["reasoning"],
            )
            # An id that its own rule does not match, or that an earlier rule takes, has no oracle but itself.
            owner = provider.find_model(model.id) or model
            for tier, context in contexts(owner, moment):
                theirs = owner.calc_price(
                    usage, provider, genai_request_timestamp=moment, price_context=context
                )
                at = ms(moment)
                ours = prices.charge(
                    Slice(
                        (),
                        model.id,
                        provider.id,
                        tier,
                        0,
                        prompt,
                        at,
                        at,
                        1,
                        web_searches=0,
                        cost=0,
                        **counts,
                    )
                )
                case = (model.id, moment, tier, prompt)
                if theirs.model_price.input_mtok is None:
                    assert ours.unpriced or (ours.estimated == theirs.total_price == 0), case
                else:
                    # A rate such as 1/12 of a dollar is rounded to a whole picodollar per token.
                    slack = 0 if is_whole(theirs.model_price) else prompt
                    assert abs(ours.estimated - theirs.total_price.scaleb(12)) <= slack, case
                    assert not ours.unpriced, case
                compared += 1
    assert compared >= len(provider.models)


def is_whole(model_price):
    figures = []
    for price in vars(model_price).values():
        figures += (
            [price.base, *(t.price for t in price.tiers)] if isinstance(price, TieredPrices) else [price or 0]
        )
    return all(figure * 10**6 % 1 == 0 for figure in figures)


def test_every_name_that_genai_prices_spells_out_finds_the_same_entry():
    prices = Prices()
    wrong = [
        (provider.id, name, found)
        for provider in providers
        for model in provider.models
        for name in exact_names(model.match)
        if (found := prices.schedule(name, provider.id).entry)
        != f"{provider.id}/{provider.find_model(name).id}"
    ]
    assert wrong == []


def test_with_no_provider_a_model_goes_to_the_maker_that_genai_prices_picks():
    prices = Prices()
    wrong = []
    for provider in providers:
        for model in provider.models:
            if (
                provider.id != "zhipuai"
                and provider.model_match
                and provider.model_match.is_match(model.id.lower())
            ):
                try:
                    theirs = calc_price(Usage(), model.id)
                except LookupError:
                    continue
                if theirs.provider is provider and theirs.model is model:
                    found = prices.schedule(model.id, "").entry
                    wrong += [] if found == f"{provider.id}/{model.id}" else [(model.id, found)]
    assert wrong == []


def test_the_bands_are_the_thresholds_of_all_models():
    assert Prices().bands == tuple(sorted({t for p in providers for m in p.models for t in thresholds(m)}))


def test_rates_never_differ_within_a_span_that_is_said_to_have_no_change():
    prices = Prices()
    for provider in providers:
        for model in provider.models:
            for first, last in pairwise(moments(provider, model)):
                if provider.find_model(model.id) is model and model.get_prices(first) != model.get_prices(
                    last
                ):
                    assert prices.changes_between(model.id, provider.id, ms(first), ms(last)), model.id


def test_other_units_are_carried():
    at = ms(datetime(2026, 6, 1, tzinfo=UTC))
    assert Prices().unit_prices("gemini-3-pro-image-preview", "", "", at, 0)["output_image_mtok"] == 120
    assert Prices().unit_prices("whisper-1", "openai", "", at, 0)["audio_hours"] == Decimal("0.36")
    assert Prices().unit_prices("no-such-model", "", "", at, 0) == {}
