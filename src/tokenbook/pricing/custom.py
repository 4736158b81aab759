"""The user's own prices: the `prices` table of config.toml."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from tokenbook.pricing.names import key
from tokenbook.pricing.rules import SEARCH_FEE, Rule, Steps, midnight, tier_name, times
from tokenbook.usage.errors import TokenbookError

MIN_RATE = Decimal("0.0001")  # Anything less is a price per token, typed by mistake.
MAX_RATE = 10**6
MAX_PROMPT = 10**12
_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_KEYS = (*_RATES, "web_search", "from", "provider", "tier", "long_context")


class OwnPrice(NamedTuple):
    model: str  # As the user wrote it.
    provider: str  # "" for any.
    rule: Rule


def _wrong(where: str, problem: str) -> TokenbookError:
    return TokenbookError(f"In config.toml, {where} {problem}.")


def _table(value: object, where: str, keys: tuple[str, ...], required: tuple[str, ...]) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _wrong(where, f"must be a table with the keys {', '.join(required)}")
    for name in value:
        if name not in keys:
            raise _wrong(f"{where}.{name}", f"is not a setting. The keys of {where} are {', '.join(keys)}")
    for name in required:
        if name not in value:
            raise _wrong(f"{where}.{name}", "is missing")
    return value


def _dollars(value: object, where: str, unit: str = "million tokens") -> str:
    try:
        dollars = Decimal(str(value).strip().removeprefix("$"))
        if dollars == 0 or MIN_RATE <= dollars <= MAX_RATE:
            return f"{abs(round(dollars, 6)).normalize():f}"
    except InvalidOperation:
        pass
    raise _wrong(where, f"must be dollars per {unit}, 0 or from {MIN_RATE} to {MAX_RATE:,}, not {value!r}")


def _start(value: object, where: str) -> int:
    try:
        return midnight(date.fromisoformat(str(value)))
    except ValueError:
        raise _wrong(where, f"must be a date such as 2026-01-31, not {value}") from None


def _text(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise _wrong(where, f"must be a name in quotes, not {value!r}")
    return value


def _rates(table: dict[str, object], where: str) -> dict[str, str]:
    return {f"{name}_mtok": _dollars(table[name], f"{where}.{name}") for name in _RATES if name in table}


def _add_long_context(prices: dict[str, Steps], value: object, where: str) -> None:
    table = _table(value, where, ("above", *_RATES), ("above", "input", "output"))
    above = table["above"]
    if type(above) is not int or not 0 < above <= MAX_PROMPT:
        raise _wrong(f"{where}.above", f"must be a whole number of tokens such as 200000, not {above!r}")
    for name, dollars in _rates(table, where).items():
        if name not in prices:
            raise _wrong(f"{where}.{name.removesuffix('_mtok')}", "needs the same rate for short prompts too")
        prices[name].append((above, dollars))


def _own_price(model: str, value: object, where: str) -> OwnPrice:
    table = _table(value, where, _KEYS, ("input", "output"))
    prices = {name: [(0, dollars)] for name, dollars in _rates(table, where).items()}
    if "long_context" in table:
        _add_long_context(prices, table["long_context"], f"{where}.long_context")
    if "web_search" in table:
        fee = _dollars(table["web_search"], f"{where}.web_search", "search")
        prices[SEARCH_FEE] = times([(0, fee)], 1000)
    tier = tier_name(_text(table.get("tier", ""), f"{where}.tier"))
    start = _start(table["from"], f"{where}.from") if "from" in table else None
    provider = key(_text(table.get("provider", ""), f"{where}.provider"))
    return OwnPrice(model, provider, Rule(prices, tier, start))


def _of_model(model: str, value: object) -> Iterator[OwnPrice]:
    where = f'prices."{model}"'
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield _own_price(model, item, f"{where}[{number}]")
        return
    if isinstance(value, dict):
        # Without quotes, TOML reads [prices.gpt-5.5] as a table "5" inside "gpt-5".
        dotted = {name: inner for name, inner in value.items() if name[:1].isdigit()}
        for name, inner in dotted.items():
            yield from _of_model(f"{model}.{name}", inner)
        value = {name: inner for name, inner in value.items() if name not in dotted}
        if dotted and not value:
            return
    yield _own_price(model, value, where)


def own_prices(config: object) -> dict[str, list[OwnPrice]]:
    """By model key, in order of precedence: a named provider first, then the latest start."""
    if not isinstance(config, dict):
        raise _wrong("prices", 'must hold one table for each model, such as [prices."my-model"]')
    found: dict[str, list[OwnPrice]] = {}
    seen = set()
    for model, value in config.items():
        for own in _of_model(model, value):
            scope = (key(own.model), own.provider, own.rule.tier, own.rule.start)
            if scope in seen:
                raise _wrong(f'prices."{own.model}"', "has two prices with the same from, provider and tier")
            seen.add(scope)
            found.setdefault(key(own.model), []).append(own)
    for prices in found.values():
        prices.sort(key=lambda own: (not own.provider, own.rule.start is None, -(own.rule.start or 0)))
    return found
