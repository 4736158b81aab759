"""The usage and cost exports of providers' consoles, by UTC day and model."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, NamedTuple

from tokenbook.sources.exports.table import (
    COUNT,
    DOLLARS,
    TEXT,
    TIME,
    ExportError,
    Layout,
    read_table,
    read_text,
)
from tokenbook.usage.money import DOLLAR, from_dollars

Values = Mapping[str, Any]
# A row's model, and what it bills: tokens by counter, or picodollars as "cost" and "list", which is before
# discounts, with "rounding" for how far off those may be.
Line = tuple[str, dict[str, int]]


class Bill(NamedTuple):
    title: str
    provider: str
    has_tokens: bool
    has_cost: bool
    lines: dict[tuple[date, str], Counter[str]]  # The model is "" where the export names none.


def _anthropic_usage(row: Values) -> Line:
    return row["model_version"], {
        "input": row["usage_input_tokens_no_cache"],
        "cache_read": row["usage_input_tokens_cache_read"],
        "cache_write": row["usage_input_tokens_cache_write_5m"] + row["usage_input_tokens_cache_write_1h"],
        "output": row["usage_output_tokens"],
    }


def _anthropic_cost(row: Values) -> Line:
    cost, listed = row["cost_usd"], row.get("list_price_usd") or row["cost_usd"]
    return row["model"], {"cost": from_dollars(cost), "list": from_dollars(listed), "rounding": DOLLAR // 200}


def _openai_usage(row: Values) -> Line:
    read, written = row["input_cached_tokens"], row.get("input_cache_write_tokens", 0)
    return row["model"], {
        "input": row["input_tokens"] - read - written,
        "cache_read": read,
        "cache_write": written,
        "output": row["output_tokens"],
    }


def _openai_cost(row: Values) -> Line:
    if row["amount_currency"].lower() not in ("usd", ""):
        raise ValueError(f"amount_currency is {row['amount_currency']!r}, and only usd can be compared")
    model = row["line_item"].rpartition("|")[2].partition(",")[0]  # Such as `gpt-5, input`.
    return model, dict.fromkeys(("cost", "list"), from_dollars(row["amount_value"]))


def _openrouter(row: Values) -> Line:
    return row["model_permaslug"], {
        "input": row["tokens_prompt"] - row["tokens_cached"],  # With cache writes, which have no column.
        "cache_read": row["tokens_cached"],
        "output": row["tokens_completion"],
        "cost": from_dollars(row["cost_total"]),
        # What went on the user's own key of a provider is billed there.
        "list": from_dollars(row["cost_total"] + row.get("byok_usage_inference", 0)),
        "rounding": DOLLAR // 10**6,
    }


class _Export(NamedTuple):
    provider: str
    line: Callable[[Values], Line]
    layout: Layout  # Its first column is the time.


def _counts(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, COUNT)


_EXPORTS = (
    _Export("anthropic", _anthropic_usage, Layout("Anthropic's usage export", {
        "usage_date_utc": TIME, "model_version": TEXT,
        **_counts("usage_input_tokens_no_cache", "usage_input_tokens_cache_write_5m",
                  "usage_input_tokens_cache_write_1h", "usage_input_tokens_cache_read",
                  "usage_output_tokens"),
    })),
    _Export("anthropic", _anthropic_cost, Layout("Anthropic's cost export", {
        "usage_date_utc": TIME, "model": TEXT, "cost_usd": DOLLARS,
    }, {"list_price_usd": DOLLARS})),
    _Export("openai", _openai_usage, Layout("OpenAI's usage export", {
        "start_time": TIME, "end_time": TEXT, "model": TEXT,
        **_counts("input_tokens", "input_cached_tokens", "output_tokens"),
    }, _counts("input_cache_write_tokens"))),
    _Export("openai", _openai_cost, Layout("OpenAI's cost export", {
        "start_time": TIME, "end_time": TEXT, "line_item": TEXT, "amount_value": DOLLARS,
        "amount_currency": TEXT,
    })),
    _Export("openrouter", _openrouter, Layout("OpenRouter's activity export", {
        "created_at": TIME, "model_permaslug": TEXT, "cost_total": DOLLARS,
        **_counts("tokens_prompt", "tokens_completion", "tokens_cached"),
    }, {"generation_id": TEXT, "byok_usage_inference": DOLLARS})),
)  # fmt: skip
LAYOUTS = [export.layout for export in _EXPORTS]


def read_bill(path: str) -> Bill:
    expected = "a usage or cost export of Anthropic, OpenAI or OpenRouter"
    layout, rows = read_table(path, read_text(path), LAYOUTS, expected)
    export, time = _EXPORTS[LAYOUTS.index(layout)], next(iter(layout.required))
    lines: dict[tuple[date, str], Counter[str]] = {}
    for row in {row.values.get("generation_id") or row.line: row for row in rows}.values():
        try:
            model, billed = export.line(row.values)
            if billed.get("input", 0) < 0:
                raise ValueError("it has more cached tokens than input tokens, which include them")
        except ValueError as error:
            raise ExportError(f"{path}, line {row.line}: {error}.") from None
        model = "-".join(model.lower().split()).strip("-")  # `--` is no model.
        lines.setdefault((row.values[time].date(), model), Counter()).update(billed)
    if not lines:
        raise ExportError(f"{path} is {layout.title}, with no rows. Export a range that has usage.")
    kinds = layout.required.values()
    return Bill(layout.title, export.provider, COUNT in kinds, DOLLARS in kinds, lines)
