"""The `[clients]` tables of config.toml."""

import os
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from tokenbook.settings import Settings
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.names import check_table_names
from tokenbook.usage.project_patterns import is_path
from tokenbook.usage.spelling import did_you_mean

MONTH = re.compile(r"[2-9][0-9]{3}-(0[1-9]|1[0-2])")
EVERY_MONTH = ""
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028\u2029]"


class Client(NamedTuple):
    projects: list[str]  # Patterns.
    currency: str = "USD"
    exchange_rate: Mapping[str, Decimal] = {}  # For one dollar, by month or for EVERY_MONTH.
    markup_percent: Decimal = Decimal(0)
    name: str = ""  # As a statement addresses it.
    issuer: str = ""  # Whom a statement is from.

    def rate(self, month: str) -> Decimal | None:
        if self.currency == "USD":
            return Decimal(1)
        return self.exchange_rate.get(month) or self.exchange_rate.get(EVERY_MONTH)


def configured_clients(settings: Settings) -> dict[str, Client]:
    tables, file = settings.values["clients"] or {}, settings.file
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise TokenbookError(f"clients in {file} must be tables such as [clients.acme], with projects.")
    check_table_names(tables, "client", file)
    return {name: _client(f"clients.{name}", table, file) for name, table in tables.items()}


def _client(key: str, table: dict[str, Any], file: str) -> Client:
    values = {}
    for name, value in (table | {"projects": table.get("projects")}).items():
        if name not in _PARSERS:
            hint = did_you_mean(name, _PARSERS) or f" A client has {', '.join(_PARSERS)}."
            raise TokenbookError(f"Unknown setting {key}.{name} in {file}.{hint}")
        try:
            values[name] = _PARSERS[name](value)
        except ValueError as expected:
            raise TokenbookError(f"{key}.{name} in {file} must be {expected}.") from None
    client = Client(**values)
    if client.currency == "USD" and set(client.exchange_rate.values()) - {1}:
        raise TokenbookError(f'{key} in {file} has an exchange_rate, so it needs a currency such as "EUR".')
    folder = os.path.dirname(file)
    return client._replace(
        projects=[
            os.path.join(folder, own) if is_path(own) and own.startswith(".") else own
            for own in client.projects
        ]
    )


def _is_line(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and not re.search(_CONTROLS, value)


def _patterns(value: object) -> list[str]:
    patterns = [value] if isinstance(value, str) else value
    if not isinstance(patterns, list) or not all(map(_is_line, patterns)):
        raise ValueError('a list of patterns, such as ["github.com/acme/*", "~/work/acme"]')
    return [pattern.strip() for pattern in patterns]


def _line(value: object) -> str:
    if not _is_line(value):
        raise ValueError("one line of text in quotes")
    return str(value).strip()


def _currency(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch("[A-Za-z]{3}", value.strip()):
        raise ValueError('a code of three letters, such as "EUR"')
    return value.strip().upper()


def _number(value: object, least: float, most: float, expected: str) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise ValueError(expected)
    return Decimal(format(Decimal(str(value)).normalize(), "f"))


def _rates(value: object) -> dict[str, Decimal]:
    expected = 'what one dollar buys, without quotes: 0.9, or by month { "2026-06" = 0.9 }'
    if isinstance(value, dict) and not all(map(MONTH.fullmatch, value)):
        raise ValueError(expected)
    rates = value if isinstance(value, dict) else {EVERY_MONTH: value}
    return {month: _number(rate, 1e-9, 1e9, expected) for month, rate in rates.items()}


def _markup(value: object) -> Decimal:
    return _number(value, -100, 10_000, "a number from -100 to 10000 without quotes or %, such as 25")


_PARSERS: dict[str, Callable[[object], Any]] = {
    "projects": _patterns,
    "currency": _currency,
    "exchange_rate": _rates,
    "markup_percent": _markup,
    "name": _line,
    "issuer": _line,
}
