"""Turns genai-prices' data into the price table. Slow to import: reports never do."""

import re
from binascii import crc32
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices import types as genai

from tokenbook.pricing.amend import amend
from tokenbook.pricing.names import FAMILY, key
from tokenbook.pricing.table import FORMAT, Entry, Table, parse_entry

_CREDIT = (
    "# Generated; do not edit. Figures from genai-prices, https://github.com/pydantic/genai-prices, "
    "and LiteLLM, https://github.com/BerriAI/litellm (both MIT licence)"
)
# Asked in turn for a name that genai-prices assigns to no maker, such as `codex-mini-latest`.
_MAKERS = ("openai", "mistral", "cohere", "perplexity", "voyageai", "minimax", "google")
# Real names that genai-prices reaches only by a loose rule, which here would leave them unpriced.
_ALSO_REAL = (
    "claude-2.0",
    "claude-2.1",
    "deepseek-chat-v3.1",
    "gemini-live-2.5-flash-native-audio",
    "mixtral-8x7b-instruct",
)
_TIER_KEYS = ("service_tier", "speed", "processing")
_MAX_DOLLARS = 10**6


def _word(text: str, pattern: str = r"[\w-]+") -> str:
    if not re.fullmatch(pattern, text) or not text.isprintable():
        raise ValueError(f"{text!r} is not a usable name")
    return text


def _dollars(price: Decimal) -> str:
    if not (price.is_finite() and 0 <= price <= _MAX_DOLLARS):
        raise ValueError(f"{price} is not a usable price")
    # Some figures carry the noise of a float, such as 0.18000000000000002.
    return f"{abs(round(price, 12)).normalize():f}"


def _steps(price: Decimal | genai.TieredPrices) -> str:
    if not isinstance(price, genai.TieredPrices):
        return _dollars(price)
    steps, current = [_dollars(price.base)], price.base
    for tier in price.tiers:
        if tier.price != current:
            steps.append(f"{tier.start}:{_dollars(current := tier.price)}")
    return ",".join(steps)


def _clock(moment: time) -> str:
    return f"{datetime.combine(date(2000, 1, 1), moment, moment.tzinfo or UTC).astimezone(UTC):%H:%M}"


def _rule(prices: genai.ModelPrice, constraint: object, tier: str = "") -> str:
    words = [f"tier={_word(tier)}"] if tier else []
    if isinstance(constraint, genai.StartDateConstraint):
        words.append(f"from={constraint.start_date}")
    elif isinstance(constraint, genai.TimeOfDateConstraint):
        words.append(f"hours={_clock(constraint.start_time)}-{_clock(constraint.end_time)}")
    priced = sorted((name, price) for name, price in vars(prices).items() if price is not None)
    return " ".join(words + [f"{_word(name)}={_steps(price)}" for name, price in priced])


def _is_free(model: genai.ModelInfo) -> bool:
    """genai-prices lists no rates both for a free model and for one whose price it cannot express."""
    said = f"{model.id} {model.name} {model.price_comments} {model.description}".lower()
    return any(sign in said for sign in (":free", "(free)", "free of charge", "zero token cost"))


def _rules(provider: genai.Provider, model: genai.ModelInfo) -> list[str]:
    periods = (
        model.prices if isinstance(model.prices, list) else [genai.ConditionalPrice(prices=model.prices)]
    )
    free = genai.ModelPrice(input_mtok=Decimal(0), output_mtok=Decimal(0))
    rules = []
    for period in periods:
        prices = free if period.prices == genai.ModelPrice() and _is_free(model) else period.prices
        rules.append(_rule(prices, period.constraint))
    if not rules:
        raise ValueError(f"{model.id} has no prices")
    variants = [
        (tier, variant)
        for variant in reversed(model.price_variants or ())  # There the first wins, here the last.
        for setting, tier in variant.when.items()
        if len(variant.when) == 1 and setting in _TIER_KEYS and tier != "default"
    ]
    if provider.id == "openai":  # It has two names for one tier, and some models list only one of them.
        listed = {tier for tier, _ in variants}
        twins = {"fast": "priority", "priority": "fast"}
        variants += [
            (twins[tier], variant) for tier, variant in variants if twins.get(tier, tier) not in listed
        ]
    return rules + [_rule(variant.prices, variant.constraint, tier) for tier, variant in variants]


def _spellings(clause: genai.MatchLogic) -> Iterator[tuple[str, bool]]:
    """The names that a match rule spells out, and whether it also accepts longer ones."""
    match clause:
        case genai.ClauseOr(clauses) | genai.ClauseAnd(clauses):
            for inner in clauses:
                yield from _spellings(inner)
        case genai.ClauseEquals(text):
            yield text, False
        case genai.ClauseEndsWith(text):
            yield text.lstrip("/"), False
        case genai.ClauseStartsWith(text) | genai.ClauseContains(text):
            yield text.rstrip("-@:."), True
        case genai.ClauseRegex(pattern):
            required = re.sub(r"\([^()]*\)\?", "", pattern)
            if re.fullmatch(r"\^([\w/=-]|\\\W)+\$", required):
                yield required[1:-1].replace("\\", ""), False


def _names(provider: genai.Provider) -> dict[str, tuple[str, str]]:
    """By key: a spelling, and the model that genai-prices gives for it."""
    matched: dict[str, tuple[str, str]] = {}
    unmatched: dict[str, tuple[str, str]] = {}
    for model in provider.models:
        for spelling, is_family in [(model.id, False), *_spellings(model.match)]:
            found = provider.find_model(spelling)
            name = key(_word(spelling, "[^=].*"))
            (matched if found else unmatched).setdefault(name, (spelling, (found or model).id))
            if is_family:
                matched.setdefault(name + FAMILY, (spelling, model.id))
                # Some rules spell out the start of the snapshot too: `gemini-2.0-flash-0`.
                stem = spelling.removesuffix("-preview").removesuffix("-0")
                if provider.find_model(stem) is model:
                    matched.setdefault(key(stem) + FAMILY, (stem, model.id))
    for spelling in _ALSO_REAL:
        if found := provider.find_model(spelling):
            matched.setdefault(key(spelling), (spelling, found.id))
    return unmatched | matched


def _maker(spelling: str, sellers: Sequence[str], providers: Sequence[genai.Provider]) -> str:
    makers = [p.id for p in providers if p.model_match and p.model_match.is_match(spelling.lower())]
    # One company: zhipuai is its list for China, converted from yuan.
    makers = ["zai" if maker == "zhipuai" else maker for maker in makers]
    if not makers and "/" not in spelling:
        makers += _MAKERS
    return next((maker for maker in makers if maker in sellers), "")


def build_table(providers: Sequence[genai.Provider], source: str, day: date) -> bytes:
    """Raises ValueError for a name or a figure that makes no sense."""
    entries: dict[str, Entry] = {}
    listings: dict[str, list[tuple[str, str, str]]] = {}
    for provider in providers:
        for model in provider.models:
            entry = parse_entry([f"{model.context_window or ''},", *_rules(provider, model)])
            entries.setdefault(f"{_word(provider.id)}/{model.id}", entry)
        for name, (spelling, model_id) in _names(provider).items():
            listings.setdefault(name, []).append((provider.id, spelling, f"{provider.id}/{model_id}"))
    names = {}
    for name, listed in listings.items():
        sellers, spellings, found = zip(*listed, strict=True)
        names[name] = [_maker(spellings[0], sellers, providers), *found]
    amend(entries, names, Table(_content(entries, names, source, day)))
    return _content(entries, names, source, day)


def _content(entries: dict[str, Entry], names: dict[str, list[str]], source: str, day: date) -> bytes:
    lines = names | {f"={name}": entry.fields() for name, entry in entries.items()}
    body = "".join("\t".join([name, *fields]) + "\n" for name, fields in sorted(lines.items())).encode()
    bands = {above for entry in entries.values() for rule in entry.rules for above in rule.thresholds()}
    facts = {
        "format": FORMAT,
        "date": day,
        "source": source,
        "bands": " ".join(map(str, sorted(bands))),
        "providers": " ".join(sorted({name.partition("/")[0] for name in entries})),
        "crc": crc32(body),
    }
    heading = "\t".join(f"{name}={value}" for name, value in facts.items())
    return f"{_CREDIT}\n# {heading}\n".encode() + body


def installed_table(day: date) -> bytes:
    """The table for the data inside the installed genai-prices."""
    from genai_prices import __version__
    from genai_prices.data import providers

    return build_table(providers, f"genai-prices {__version__}", day)
