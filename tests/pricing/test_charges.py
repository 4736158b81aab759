import subprocess
import sys
import tomllib
from datetime import datetime

import pytest

from tokenbook.pricing import Charge, Prices
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.money import from_dollars as usd
from tokenbook.usage.query import AGENT_ESTIMATE, REPORTED, Slice

MILLION = 10**6


def ms(text):
    return round(datetime.fromisoformat(text + "+00:00").timestamp() * 1000)


def charge(model, config="", at="2026-12-01T12:00", **fields):
    usage = Slice((), model, "", "", 0, 0, ms(at), ms(at), 1, *[0] * 8)._replace(**fields)
    return Prices(tomllib.loads(config).get("prices")).charge(usage)


@pytest.mark.parametrize(
    ("model", "tier", "dollars"),
    [
        ("claude-opus-5-5", "", "2.4"),
        ("claude-opus-5-5", "standard", "2.4"),
        ("claude-opus-5-5", "fast", "4.8"),
        ("claude-opus-5-5", "batch", "1.2"),
        ("gpt-5.5", "default", "3.5"),
        ("gpt-5.5", "priority", "8.75"),
        ("gpt-5.5", "flex", "1.75"),
    ],
)
def test_a_tier_has_its_own_rates(model, tier, dollars):
    assert charge(model, tier=tier, input=100_000, output=100_000).estimated == usd(dollars)


@pytest.mark.parametrize(("model", "tier"), [("claude-opus-4-6", "fast"), ("claude-opus-5-5", "priority")])
def test_a_tier_with_no_known_rate_is_unpriced(model, tier):
    assert charge(model, tier=tier, input=1000) == Charge(0, 0, True, "", 0)


def test_a_tier_is_the_same_multiple_of_the_standard_price_before_it_was_first_recorded():
    assert charge("gpt-5.5", at="2026-06-01T00:00", tier="priority", input=MILLION).estimated == usd("12.5")
    assert charge("gpt-5.6-sol", at="2026-08-01T00:00", tier="priority", input=MILLION).estimated == usd(10)
    assert charge("gpt-5.6-sol", at="2026-08-01T00:00", tier="flex", output=MILLION).estimated == usd(15)


def test_only_a_single_long_prompt_gets_the_long_context_rate():
    assert charge("gpt-5.5", input=272_000, prompt=272_000).estimated == usd("1.36")
    assert charge("gpt-5.5", input=272_001, prompt=272_001).estimated == usd("2.72001")
    assert charge("gpt-5.5", input=MILLION, prompt=0).estimated == usd(5)


def test_usage_is_priced_at_its_own_date():
    assert charge("claude-opus-4-6", at="2026-02-20T00:00", input=300_000, prompt=300_000).estimated == usd(3)
    assert charge("claude-opus-4-6", at="2026-04-01T00:00", input=300_000, prompt=300_000).estimated == usd(
        1.5
    )


def test_peak_hours_are_not_charged_before_they_were_introduced():
    assert charge("deepseek-v4-pro", at="2026-08-16T02:00", input=MILLION).estimated == usd("0.435")
    assert charge("deepseek-v4-flash", at="2026-08-16T02:00", input=MILLION).estimated == usd("0.14")
    assert charge("deepseek-v4-pro", at="2026-08-17T02:00", input=MILLION).estimated == usd("1.32")


def test_cache_writes_are_priced_by_lifetime_and_reads_save():
    found = charge("claude-opus-4-6", cache_write=200_000, cache_write_1h=100_000, cache_read=MILLION)
    assert found == Charge(
        0, usd("0.625") + usd(1) + usd("0.5"), False, "anthropic/claude-opus-4-6", usd("4.5")
    )


@pytest.mark.parametrize(
    "model", ["whisper-1", "tts-1", "google/lyria-3-pro-preview", "cerebras/qwen-3-coder-480b"]
)
def test_a_model_with_no_token_rates_is_unpriced(model):
    assert charge(model, input=1000).unpriced


@pytest.mark.parametrize("model", ["deepseek/deepseek-r1:free", "gemma-4-31b-it"])
def test_a_free_model_costs_nothing(model):
    assert charge(model, input=1000, output=1000)[:3] == (0, 0, False)


def test_the_order_of_trust():
    own = "[prices.gpt-5]\ninput = 2\noutput = 4"
    assert charge("gpt-5", own, input=MILLION, logged=REPORTED, cost=7)[:3] == (7, 0, False)
    assert charge("gpt-5", own, input=MILLION, logged=AGENT_ESTIMATE, cost=7)[:3] == (0, usd(2), False)
    assert charge("gpt-5", input=MILLION, logged=AGENT_ESTIMATE, cost=7)[:3] == (0, 7, False)
    assert charge("gpt-5", input=MILLION, logged=AGENT_ESTIMATE, cost=0)[:3] == (0, usd("1.25"), False)
    assert charge("unknown", input=MILLION, logged=REPORTED, cost=7)[:3] == (7, 0, False)
    assert charge("unknown", input=MILLION, logged=AGENT_ESTIMATE, cost=7)[:3] == (0, 7, False)
    assert charge("unknown", input=MILLION)[:3] == (0, 0, True)


@pytest.mark.parametrize(
    ("model", "first", "last", "expected"),
    [
        ("gemini-3.8-flash", "2026-12-31T23:59:59.999", "2027-01-01T00:00", True),
        ("gemini-3.8-flash", "2027-01-01T00:00", "2027-01-31T00:00", False),
        ("deepseek-v4-pro", "2026-09-01T00:45", "2026-09-01T01:00", True),
        ("deepseek-v4-pro", "2026-09-01T01:00", "2026-09-01T03:59:59.999", False),
        ("deepseek-v4-pro", "2026-09-01T10:00", "2026-09-02T00:59", False),
        ("deepseek-v4-pro", "2026-09-01T12:00", "2026-09-02T12:00", True),
        ("mine", "2026-02-28T00:00", "2026-03-01T00:00", True),
        ("unknown", "2020-01-01T00:00", "2030-01-01T00:00", False),
    ],
)
def test_a_span_is_split_only_where_rates_may_change(model, first, last, expected):
    prices = Prices({"mine": {"input": 1, "output": 1, "from": "2026-03-01"}})
    assert prices.changes_between(model, "", ms(first), ms(last)) is expected


DATED = """
[[prices."claude-sonnet-4.5"]]
from = 2026-06-01
input = 1
output = 5
[[prices."claude-sonnet-4.5"]]
from = 2026-03-01
input = 2
output = 10
[[prices."claude-sonnet-4.5"]]
provider = "aws"
input = 7
output = 10
[[prices."claude-sonnet-4.5"]]
tier = "fast"
input = 9
output = 10
"""


@pytest.mark.parametrize(
    ("fields", "dollars"),
    [
        ({"at": "2026-02-28T23:59"}, 3),
        ({"at": "2026-03-01T00:00"}, 2),
        ({"at": "2026-06-01T00:00"}, 1),
        ({"provider": "amazon-bedrock"}, 7),
        ({"tier": "fast"}, 9),
        ({"tier": "batch"}, 1.5),
    ],
)
def test_own_prices_apply_by_date_provider_and_tier(fields, dollars):
    assert charge("claude-sonnet-4-5-20250929", DATED, input=MILLION, **fields).estimated == usd(dollars)


def test_an_own_price_does_not_spread_to_lookalikes():
    assert charge("claude-sonnet-4-5-turbo-x", DATED, input=MILLION).unpriced


def test_an_own_long_context_rate_adds_a_band():
    config = """[prices.mine]
    input = 0.1
    output = 2
    cache_read = 0.01
    long_context = { above = 50_000, input = 0.3, output = 4 }"""
    counts = {"input": MILLION, "cache_read": MILLION, "cache_write": MILLION, "output": MILLION}
    assert charge("mine", config, prompt=50_000, **counts).estimated == usd("2.21")
    assert charge("mine", config, prompt=50_001, **counts).estimated == usd("4.61")
    assert set(Prices(tomllib.loads(config)["prices"]).bands) - set(Prices().bands) == {50_000}


def test_a_dotted_name_needs_no_quotes():
    config = "[prices.gpt-5]\ninput = 1\noutput = 1\n[prices.gpt-5.5]\ninput = 100\noutput = 1"
    assert charge("gpt-5", config, input=MILLION).estimated == usd(1)
    assert charge("gpt-5.5", config, input=MILLION).estimated == usd(100)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("prices = 3", "prices must hold"),
        ("prices.m = 3", 'prices."m" must be a table'),
        ("prices.m = {input = 1}", 'prices."m".output is missing'),
        ("prices.m = {input = 1, ouptut = 1}", 'prices."m".ouptut is not a setting'),
        ("prices.m = {input = -1, output = 1}", 'prices."m".input must be dollars'),
        ("prices.m = {input = nan, output = 1}", 'prices."m".input must be dollars'),
        ("prices.m = {input = true, output = 1}", 'prices."m".input must be dollars'),
        ("prices.m = {input = 3e-7, output = 1}", 'prices."m".input must be dollars'),
        ("prices.m = [{input = 1, output = 1, from = 'May'}]", 'prices."m"[1].from must be a date'),
        ("prices.m = {input = 1, output = 1, tier = 2}", 'prices."m".tier must be a name'),
        ("prices.m = [{input = 1, output = 1}, {input = 2, output = 2}]", 'prices."m" has two prices'),
        ("prices.m = {input = 1, output = 1, long_context = {input = 2}}", "long_context.above is missing"),
        (
            "prices.m = {input=1, output=1, long_context = {above=0.5, input=2, output=2}}",
            "above must be a whole",
        ),
        (
            "prices.m = {input=1, output=1, long_context = {above=9, input=2, output=2, cache_read=1}}",
            "cache_read needs",
        ),
    ],
)
def test_a_wrong_own_price_is_an_error_that_names_the_key(config, named):
    with pytest.raises(TokenbookError) as raised:
        charge("m", config)
    assert named in str(raised.value)


def test_pricing_loads_nothing_slow():
    program = """if True:
        import sys
        before = set(sys.modules)
        from tokenbook.pricing import Prices
        prices = Prices({"mine": {"input": 1, "output": 1}})
        assert prices.rates("gpt-5", "", "", 0, 0) and not prices.rates("unknown", "", "", 0, 0)
        print(*set(sys.modules) - before)"""
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"genai_prices", "pydantic", "msgspec", "json", "pathlib", "tempfile"} & set(loaded.split())


def test_a_search_costs_its_fee_on_top_of_the_tokens_in_any_region():
    assert charge("claude-opus-4-6", input=MILLION, web_searches=3).estimated == usd("5.03")
    assert charge("claude-opus-4-6", tier="us", input=MILLION, web_searches=3).estimated == usd("5.53")


def test_a_search_with_no_known_fee_is_unpriced_until_the_user_gives_one():
    own = "[prices.mine]\ninput = 1\noutput = 1\n"
    assert charge("mine", own, input=MILLION, web_searches=2).unpriced
    assert charge("mine", own + "web_search = 0.025", input=MILLION, web_searches=2).estimated == usd("1.05")
    assert charge("gpt-5", own.replace("mine", "gpt-5"), web_searches=2).estimated == usd("0.02")


@pytest.mark.parametrize(
    ("model", "provider", "tier", "dollars"),
    [
        ("claude-opus-4-6", "anthropic", "us", "5.5"),
        ("claude-opus-5-5", "anthropic", "fast+us", "8.8"),
        ("claude-opus-4-5", "anthropic", "us", "5"),
        ("claude-opus-4-5@20251101", "vertex", "regional", "5.5"),
        ("claude-opus-4-1@20250805", "vertex", "regional", "15"),
        ("gemini-3.5-flash", "vertex", "regional", "1.65"),
        ("gemini-2.5-flash", "vertex", "regional", "0.3"),
        ("gpt-5.5", "openai", "eu", "5.5"),
        ("gpt-5.5", "openai", "flex+eu", "2.75"),
        ("gpt-5", "openai", "eu", "1.25"),
        ("gpt-4o-2024-05-13", "openai", "eu", "5"),
        ("us.anthropic.claude-opus-4-6-v1", "aws", "regional", "5.5"),
        ("global.anthropic.claude-opus-4-6-v1", "aws", "", "5"),
    ],
)
def test_a_region_costs_a_tenth_more_only_on_newer_models(model, provider, tier, dollars):
    assert charge(model, provider=provider, tier=tier, input=MILLION).estimated == usd(dollars)


def test_a_region_adds_to_an_own_price_unless_that_names_the_region():
    own = "[prices.claude-opus-4-6]\ninput = 2\noutput = 2\n"
    assert charge("claude-opus-4-6", own, tier="us", input=MILLION).estimated == usd("2.2")
    assert charge("claude-opus-4-6", own + "tier = 'us'", tier="us", input=MILLION).estimated == usd(2)


@pytest.mark.parametrize(
    ("model", "tier", "searches", "lack"),
    [
        ("mystery", "fast", 1, "mystery"),
        ("claude-opus-4-6", "fast+us", 0, "the fast tier of claude-opus-4-6"),
        ("deepseek-chat", "", 1, "web searches by deepseek-chat"),
    ],
)
def test_what_lacks_a_price_is_named(model, tier, searches, lack):
    usage = Slice((), model, "", tier, *[0] * 13)._replace(web_searches=searches)
    assert Prices().lack(usage) == lack


@pytest.mark.parametrize(
    ("model", "at", "dollars"),
    [
        ("deepseek-v4-pro", "2026-08-22T02:00", "1.32"),  # The last Saturday with peak hours.
        ("deepseek-v4-pro", "2026-08-23T02:00", "0.66"),
        ("deepseek-v4-pro", "2026-08-28T02:00", "1.32"),
        ("deepseek-v4-pro", "2026-08-29T07:00", "0.66"),
        ("deepseek-v4-flash", "2026-08-31T02:00", "0.44"),
        ("deepseek-v4-flash", "2026-09-10T02:00", "0.3"),
        ("deepseek-flash", "2026-09-12T02:00", "0.15"),
        ("deepseek-chat", "2025-06-07T02:00", "0.27"),
    ],
)
def test_deepseeks_weekends_are_off_peak(model, at, dollars):
    assert charge(model, at=at, input=MILLION).estimated == usd(dollars)


def test_a_weekday_rate_is_not_remembered_for_the_weekend():
    prices = Prices()
    found = [prices.rates("deepseek-v4-pro", "", "", ms(f"2026-08-{day}T02:00"), 0) for day in (28, 29, 31)]
    assert [rates.input for rates in found] == [1_320_000, 660_000, 1_320_000]


@pytest.mark.parametrize(
    ("model", "provider", "dollars"),
    [
        ("gemini-2.5-pro", "google", "0.75"),
        ("gemini-2.5-pro", "google-vertex", "1.25"),
        ("vertex_ai/gemini-2.5-pro", "", "1.25"),
        ("gemini-3-flash-preview", "vertex", "0.5"),
        ("gemini-2.0-flash-001", "vertex", "0.15"),
    ],
)
def test_vertex_has_its_own_price_where_that_differs(model, provider, dollars):
    assert charge(model, provider=provider, input=MILLION).estimated == usd(dollars)


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("gpt-oss-20b", "ollama"),
        ("glm-4.7", "LM Studio"),
        ("anything.gguf", "llama.cpp"),
        ("ollama_chat/qwen3", "alibaba"),
        ("qwen3-coder:30b", "alibaba"),
        ("llama3.1:8b-instruct-q4_K_M", ""),
    ],
)
def test_a_model_on_the_users_own_machine_is_free_whatever_the_agent_estimated(model, provider):
    found = charge(model, provider=provider, input=MILLION, logged=AGENT_ESTIMATE, cost=7)
    assert found[:4] == (0, 0, False, "local")


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("glm-4.7:cloud", "ollama"),
        ("gpt-oss:120b-cloud", "openai"),
        ("gpt-oss:120b", "ollama-cloud"),
        ("qwen3-coder:480b", "alibaba"),
        ("qwen3-coder:30b", "our-gateway"),
        ("anthropic.claude-3-haiku-20240307-v1:0", ""),
    ],
)
def test_a_hosted_model_is_not_free(model, provider):
    found = charge(model, provider=provider, input=MILLION)
    assert found.unpriced or found.estimated


def test_an_own_price_holds_for_a_local_model():
    own = "[prices.mine]\ninput = 1\noutput = 1"
    assert charge("mine", own, provider="ollama", input=MILLION).estimated == usd(1)


def test_litellm_fills_models_tiers_and_fees():
    assert charge("qwen3-coder-plus", input=MILLION, prompt=32_000).estimated == usd(1)
    assert charge("qwen3-coder-plus", input=MILLION, prompt=32_001).estimated == usd("1.8")
    assert charge("gemini-3-flash-preview", tier="flex", output=MILLION).estimated == usd("1.5")
    assert charge("gemini-3-flash-preview", tier="priority", output=MILLION).estimated == usd("5.4")
    assert charge("claude-opus-4-6@default", web_searches=1).estimated == usd("0.01")


def test_a_filled_tier_follows_a_change_of_the_standard_price():
    assert charge("gemini-3.8-flash", tier="flex", input=MILLION).estimated == usd("0.375")
    assert charge("gemini-3.8-flash", at="2027-01-01T00:00", tier="flex", input=MILLION).estimated == usd(
        0.75
    )


def test_limits_come_from_the_biller_or_else_the_maker():
    assert Prices().limits("gpt-5.5", "openai") == (1_050_000, 128_000)
    assert Prices().limits("us.anthropic.claude-opus-4-6-v1", "aws") == (1_000_000, 128_000)
    assert Prices().limits("mystery", "") == (None, None)
