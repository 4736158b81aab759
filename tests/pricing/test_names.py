import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenbook.pricing import Prices

SONNET = "anthropic/claude-sonnet-4-5"


def entry(model, provider=""):
    rates = Prices().rates(model, provider, "", 1_780_000_000_000, 1000)
    return rates and rates.entry


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("claude-sonnet-4-5-20250929", SONNET),
        ("claude-sonnet-4-5-20250929[1m]", SONNET),
        (" Claude-Sonnet-4.5 ", SONNET),
        ("claude-sonnet-4.5-1m", SONNET),
        ("claude-sonnet-4.5-1m-internal", SONNET),
        ("claude-sonnet-4-5-latest", SONNET),
        ("anthropic/claude-sonnet-4.5", SONNET),
        ("claude-opus-5-5[1M]", "anthropic/claude-opus-5-5"),
        ("claude-opus-4-20250514", "anthropic/claude-opus-4-0"),
        ("claude-opus-4-1-20250805", "anthropic/claude-opus-4-1"),
        ("claude-3-5-haiku-20241022", "anthropic/claude-3-5-haiku-latest"),
        ("claude-2.1", "anthropic/claude-2"),
        ("claude-opus-4-5@20251101", "google/claude-opus-4-5"),
        ("claude-3-5-sonnet-v2@20241022", "google/claude-3-5-sonnet"),
        ("publishers/anthropic/models/claude-opus-4-6@default", "google/claude-opus-4-6"),
        ("us.anthropic.claude-opus-4-6-v1[1m]", "aws/regional.anthropic.claude-opus-4-6-v1:0"),
        (
            "anthropic.claude-3-haiku-20240307-v1:0:200k",
            "aws/regional.anthropic.claude-3-haiku-20240307-v1:0",
        ),
        ("global.anthropic.claude-opus-4-5-20251101-v1:0", "aws/global.anthropic.claude-opus-4-5-v1:0"),
        ("bedrock/eu.anthropic.claude-opus-4-5-20251101-v1:0", "aws/regional.anthropic.claude-opus-4-5-v1:0"),
        (
            "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-opus-4-6-v1",
            "aws/regional.anthropic.claude-opus-4-6-v1:0",
        ),
        ("us.amazon.nova-pro-v1:0", "aws/amazon.nova-pro-v1:0"),
        ("gpt-5-codex", "openai/gpt-5"),
        ("gpt-5.2-20251211", "openai/gpt-5.2"),
        ("gpt-4o-20240513", "openai/gpt-4o-2024-05-13"),
        ("gpt-5-nano-2025-08-07", "openai/gpt-5-nano"),
        ("codex-mini-latest", "openai/codex-mini"),
        ("ft:gpt-4o-mini-2024-07-18:acme::a1b2", "openai/ft:gpt-4o-mini"),
        ("models/gemini-2.5-pro", "google/gemini-2.5-pro"),
        ("gemini-2.5-pro-preview-05-06", "google/gemini-2.5-pro"),
        ("gemini-2.5-flash-lite-preview-09-2025", "google/gemini-2.5-flash-lite"),
        ("gemini-2.0-flash-001", "google/gemini-2.0-flash"),
        ("gemini-1.5-pro-002", "google/gemini-1.5-pro"),
        ("gemini-3.1-pro-preview-customtools", "google/gemini-3.1-pro-preview"),
        ("gemini-flash-latest", "google/gemini-3.8-flash"),
        ("grok-4.5-build", "x-ai/grok-4.5"),
        ("deepseek-r1-0528", "deepseek/deepseek-r1"),
        ("GLM-5.2", "zai/GLM-5.2"),
        ("glm-5-turbo", "openrouter/z-ai/glm-5-turbo"),
        ("kimi-code/k3", "moonshotai/kimi-k3"),
        ("k3[1m]", "moonshotai/kimi-k3"),
        ("k3-256k", "moonshotai/kimi-k3"),
        ("gemini-3-flash", "google/gemini-3-flash-preview"),
        ("mimo-v2.5-pro", "openrouter/xiaomi/mimo-v2.5-pro"),
        ("mimo-v2.6-pro", "xiaomi/mimo-v2.6-pro"),
        ("claude-mythos-5-1", "anthropic/claude-mythos-5-1"),
        ("qwen3-coder-plus", "alibaba/qwen3-coder-plus"),
        ("kimi-code/kimi-k2.6", "moonshotai/kimi-k2.6"),
        ("composer-2.5[fast=true]", "cursor/composer-2.5-fast"),
        ("openrouter/anthropic/claude-sonnet-4.5", "openrouter/anthropic/claude-sonnet-4.5"),
        ("qwen/qwen3-max", "alibaba/qwen3-max"),
    ],
)
def test_a_real_name_finds_its_entry(model, expected):
    assert entry(model) == expected


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5-turbo-x",
        "claude-sonnet-4-5-turbo-20250929",
        "claude-sonnet-4-50",
        "claude-sonnet-4-5-v2",
        "claude-sonnet-4-5-1",
        "my-claude-sonnet-4-5",
        "us.anthropic.claude-opus-4-6-turbo-v1:0",
        "claude-opus-5-9",
        "claude-opus-4-6-fast",
        "claude-opus-4-5[turbo]",
        "claude-sonnet-4-5*",
        "gpt-5.9",
        "gpt-5-nano-ultra",
        "gpt-5-preview",
        "gpt-5.3-codex-spark",
        "aide-gpt-5",
        "gemini-2.5-pro-max",
        "deepseek-r1-distill-nothing",
        "codex-auto-review",
        "opus",
        "qwen3-coder-plus-ultra",
        "k3-mini",
        "<synthetic>",
        "",
        "/",
        "=openai/gpt-5x",
        "gpt-5\topenai",
        "x/" * 5000 + "gpt-5",
    ],
    ids=lambda model: repr(model[:40]),
)
@pytest.mark.parametrize("provider", ["", "anthropic", "google", "aws"])
def test_a_lookalike_is_unpriced(model, provider):
    assert entry(model, provider) is None


@pytest.mark.parametrize(
    ("model", "provider", "expected"),
    [
        ("claude-sonnet-4.6", "github-copilot", "github-copilot/claude-sonnet-4.6"),
        ("claude-sonnet-4.5", "github-copilot", SONNET),
        ("claude-sonnet-4-5", "google-vertex", "google/claude-sonnet-4-5"),
        ("claude-sonnet-4-5", "Our Gateway", SONNET),
        ("claude-sonnet-4-5", "openai", SONNET),
        ("anthropic/claude-sonnet-4.5", "openrouter", "openrouter/anthropic/claude-sonnet-4.5"),
        ("us.anthropic.claude-opus-4-6-v1", "anthropic", "aws/regional.anthropic.claude-opus-4-6-v1:0"),
        ("claude-opus-4-6", "amazon-bedrock", "aws/regional.anthropic.claude-opus-4-6-v1:0"),
        ("gpt-5.4", "openai-codex", "openai/gpt-5.4"),
        ("gpt-5.4", "azure-openai-responses", "openai/gpt-5.4"),
        ("grok-4", "xai", "x-ai/grok-4-0709"),
        ("GLM-5.2", "builtin:zai-coding-plan", "zai/GLM-5.2"),
    ],
)
def test_the_provider_that_billed_wins_if_it_lists_the_model(model, provider, expected):
    assert entry(model, provider) == expected


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=())), st.text())
def test_any_text_after_an_unknown_word_is_unpriced(ending, provider):
    assert entry("claude-sonnet-4-5-turbo" + ending.replace("/", ""), provider) is None
