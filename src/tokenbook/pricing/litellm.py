"""LiteLLM's price list, which fills the gaps in genai-prices.

The part that is used ships as `litellm.tsv`, in the price table's own form, so that every table can be
built with it offline.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tokenbook.pricing.rules import SEARCH_FEE, Rule, Steps, times
from tokenbook.pricing.table import Entry, Limits, parse_entry

EXTRACT = os.path.join(os.path.dirname(__file__), "litellm.tsv")
_CREDIT = "# Generated; do not edit. Figures from LiteLLM (MIT licence), https://github.com/BerriAI/litellm"
# Makers' own lists. Resellers in LiteLLM are many, and less well kept.
_SELLERS = {
    "anthropic": "anthropic", "dashscope": "alibaba", "deepseek": "deepseek", "gemini": "google",
    "minimax": "minimax", "mistral": "mistral", "moonshot": "moonshotai", "openai": "openai",
    "vertex_ai-anthropic_models": "google", "vertex_ai-language-models": "google", "xai": "x-ai",
    "xiaomi_mimo": "xiaomi", "zai": "zai",
}  # fmt: skip
_DOUBTED = {
    "claude-mythos-preview",  # Listed at $10 and $50; Anthropic announced $25 and $125.
    "gemini-exp-1206",  # Listed both as free and at another model's price.
}
_RATES = {
    "input_cost_per_token": "input_mtok",
    "input_cost_per_audio_token": "input_audio_mtok",
    "cache_read_input_token_cost": "cache_read_mtok",
    "cache_read_input_audio_token_cost": "cache_audio_read_mtok",
    "cache_creation_input_token_cost": "cache_write_mtok",
    "cache_creation_input_token_cost_above_1hr": "cache_write_1h_mtok",
    "output_cost_per_token": "output_mtok",
    "output_cost_per_audio_token": "output_audio_mtok",
    "output_cost_per_reasoning_token": "output_reasoning_mtok",
}
_TIERS = {"batch": "_batches", "flex": "_flex", "priority": "_priority"}

Listed = Mapping[str, Any]


def _steps(model: Listed, field: str, suffix: str) -> Steps:
    if not suffix and (ranges := model.get("tiered_pricing")):
        found = {int(part["range"][0]): part.get(field) for part in ranges}
    else:
        matches = (re.fullmatch(rf"{field}(?:_above_(\d+)k_tokens)?{suffix}", name) for name in model)
        found = {int(match[1] or 0) * 1000: model[match[0]] for match in matches if match}
    # A rate of 0 often stands for one that is not known.
    steps = sorted((above, str(dollars)) for above, dollars in found.items() if dollars)
    return times(steps, 10**6) if found.get(0) else []


def _prices(model: Listed, suffix: str = "") -> dict[str, Steps]:
    prices = {name: steps for field, name in _RATES.items() if (steps := _steps(model, field, suffix))}
    if prices.get("output_reasoning_mtok") == prices.get("output_mtok"):
        prices.pop("output_reasoning_mtok", None)
    return prices if {"input_mtok", "output_mtok"} <= prices.keys() else {}


def _entry(model: Listed) -> Entry | None:
    if not (standard := _prices(model)):
        return None
    if fee := model.get("search_context_cost_per_query", {}).get("search_context_size_medium"):
        standard[SEARCH_FEE] = times([(0, str(fee))], 1000)
    tiers = [Rule(prices, tier) for tier, suffix in _TIERS.items() if (prices := _prices(model, suffix))]
    limits = (int(model.get(field) or 0) or None for field in ("max_input_tokens", "max_output_tokens"))
    is_flat = not {"off_peak_pricing", "scheduled_pricing"} & model.keys()
    return Entry(Limits(*limits), [Rule(standard), *tiers] if is_flat else [])


def extract(published: Mapping[str, Listed]) -> str:
    """From the content of LiteLLM's `model_prices_and_context_window.json`."""
    lines: dict[str, str] = {}
    # Sorted so that the Gemini API comes before Vertex.
    for name, model in sorted(published.items(), key=lambda item: item[1].get("litellm_provider", "")):
        seller, name = _SELLERS.get(model.get("litellm_provider", "")), name.split("/", 1)[-1]
        is_wanted = seller and model.get("mode") in ("chat", "responses") and name not in _DOUBTED
        if is_wanted and "/" not in name and (entry := _entry(model)):
            lines.setdefault(f"{seller}/{name}", "\t".join(entry.fields()))
    return "".join([f"{_CREDIT}\n", *(f"{name}\t{line}\n" for name, line in sorted(lines.items()))])


def extracted() -> Iterator[tuple[str, Entry]]:
    with open(EXTRACT, encoding="utf-8") as file:
        for line in file.read().splitlines()[1:]:
            name, *fields = line.split("\t")
            yield name, parse_entry(fields)
