"""Settings: the environment wins over config.toml, which wins over the defaults."""

import os
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.folders import config_folder, data_folder
from tokenbook.usage.money import from_dollars
from tokenbook.usage.names import is_name
from tokenbook.usage.spelling import did_you_mean

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DEFAULT = "default"
MAX_CONFIG_BYTES = 1 << 20
MAX_CONFIG_DEPTH = 32
_MOST_DOTS_ON_A_LINE = 2000
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def _switch(value: object) -> bool:
    if (state := _SWITCH.get(str(value).strip().lower())) is None:
        raise ValueError("true or false (or 1 or 0)")
    return state


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError("one line of text in quotes (single quotes keep backslashes as they are)")
    return value.strip()


def _texts(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) and item for item in value):
        raise ValueError('a list of names, such as ["acme_source"]')
    return value


def _weekday(value: object) -> str:
    if (day := str(value).strip().lower()) not in WEEKDAYS:
        raise ValueError('a day of the week, such as "sunday"')
    return day


def _dollars(value: object) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0.01 <= value <= 10**12:
        raise ValueError("a positive number of dollars without quotes, such as 200")
    return Decimal(str(value))


def _accounts(value: object) -> dict[str, dict[str, list[str]]]:
    if not isinstance(value, dict) or not all(isinstance(folders, dict) for folders in value.values()):
        raise ValueError('tables such as [accounts.work], with claude = "~/.claude-work"')
    if not all(map(is_name, value)):
        raise ValueError("named with letters, digits, spaces and . _ - @ +")
    try:
        return {
            account: {
                source: list(map(_text, [at] if isinstance(at, str) else at)) for source, at in own.items()
            }
            for account, own in value.items()
        }
    except (TypeError, ValueError):
        raise ValueError("tables that give each source a folder in quotes, or a list of them") from None


class Key(NamedTuple):
    parse: Callable[[Any], Any]  # Raises ValueError with what it expected.
    default: Any = None
    variable: str = ""


KEYS = {
    "store.enabled": Key(_switch, True, "TOKENBOOK_STORE"),
    "store.path": Key(_text, None, "TOKENBOOK_STORE_PATH"),
    "capture.url": Key(_text, None, "TOKENBOOK_CAPTURE_URL"),
    "reports.timezone": Key(_text),
    "reports.week_start": Key(_weekday, "monday"),
    "budget.monthly_usd": Key(_dollars),
    "sources.modules": Key(_texts, []),
    "accounts": Key(_accounts, {}),
    # Whatever uses one of these tables checks it.
    **dict.fromkeys(("prices", "clients", "plans", "budgets", "teams"), Key(lambda raw: raw)),
}


class Settings(NamedTuple):
    file: str  # config.toml, which need not exist.
    values: dict[str, Any]  # For each of KEYS.
    origins: dict[str, str]  # For each of KEYS: a variable's name, `file` or DEFAULT.

    @property
    def ledger_path(self) -> str | None:
        """None when the ledger is disabled."""
        return self.values["store.path"] if self.values["store.enabled"] else None

    @property
    def ledger_disabled_by(self) -> str:
        """What follows "the ledger is disabled by", with how to undo it. Empty while the ledger is on."""
        if self.values["store.enabled"]:
            return ""
        if (origin := self.origins["store.enabled"]) == self.file:
            return f"store.enabled = false in {origin}. Remove that line, or set it to true."
        return f"{origin}={os.environ.get(origin, '0')}. Unset that variable, or set it to 1."

    @property
    def capture_url(self) -> str:
        return str(self.values["capture.url"])

    @property
    def prices(self) -> Any:
        return self.values["prices"]

    @property
    def accounts(self) -> dict[str, dict[str, str]]:
        """By source and folder, the account."""
        accounts: dict[str, dict[str, str]] = {}
        for account, own in self.values["accounts"].items():
            for source, folder in ((name, at) for name, folders in own.items() for at in folders):
                path = os.path.abspath(os.path.join(os.path.dirname(self.file), os.path.expanduser(folder)))
                if (other := accounts.setdefault(source, {}).setdefault(path, account)) != account:
                    raise TokenbookError(f"{self.file} gives {folder} to both {other} and {account}.")
        return accounts

    @property
    def source_modules(self) -> list[str]:
        return list(self.values["sources.modules"])

    @property
    def timezone(self) -> str | None:
        zone: str | None = self.values["reports.timezone"]
        return zone

    @property
    def week_start(self) -> int:
        """0 is Monday."""
        return WEEKDAYS.index(self.values["reports.week_start"])

    @property
    def monthly_budget(self) -> int | None:
        """In picodollars."""
        dollars = self.values["budget.monthly_usd"]
        return None if dollars is None else from_dollars(dollars)


def load() -> Settings:
    file = os.path.join(config_folder(), "config.toml")
    values = {name: key.default for name, key in KEYS.items()}
    origins = dict.fromkeys(KEYS, DEFAULT)

    def put(name: str, value: object, origin: str, described: str) -> None:
        try:
            values[name], origins[name] = KEYS[name].parse(value), origin
        except ValueError as expected:
            raise TokenbookError(f"{described} must be {expected}.") from None

    def absolute(name: str) -> str:
        base = os.path.dirname(file) if origins[name] == file else ""
        return os.path.abspath(os.path.join(base, os.path.expanduser(values[name])))

    for name, value in _entries(_read(file), file):
        put(name, value, file, f"{name} in {file}")
    for name, key in KEYS.items():
        if key.variable and (value := os.environ.get(key.variable)):
            put(name, value, key.variable, key.variable)

    values["store.path"] = values["store.path"] or os.path.join(data_folder(), "events.db")
    values["store.path"] = absolute("store.path")
    if values["capture.url"] is None:
        values["capture.url"] = os.path.join(os.path.dirname(values["store.path"]), "calls.db")
    elif "://" not in values["capture.url"]:
        values["capture.url"] = absolute("capture.url")
    return Settings(file, values, origins)


def _read(file: str) -> dict[str, Any]:
    try:
        with open(file, encoding="utf-8-sig") as stream:
            text = stream.read(MAX_CONFIG_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise TokenbookError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TokenbookError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_CONFIG_BYTES:
        raise TokenbookError(f"{file} is larger than the limit of 1 MB.")

    import tomllib

    try:
        # The parser takes quadratic time over a key with many dots.
        if any(line.count(".") > _MOST_DOTS_ON_A_LINE for line in text.split("\n")):
            raise RecursionError
        _check_extent(table := tomllib.loads(text), MAX_CONFIG_DEPTH)
    except ValueError as error:
        raise TokenbookError(f"{file} is not valid TOML: {error}.") from None
    except RecursionError:
        raise TokenbookError(f"{file} is nested too deeply.") from None
    return table


def _check_extent(value: object, levels: int) -> None:
    """Past these bounds, a value could not even be quoted in an error."""
    if isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("a whole number has more than 64 bits")
    if isinstance(value, dict | list):
        if levels < 0:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_extent(inner, levels - 1)


def _entries(table: dict[str, Any], file: str, prefix: str = "") -> Iterator[tuple[str, object]]:
    for part, value in table.items():
        name = prefix + part
        if name in KEYS:
            yield name, value
        elif isinstance(value, dict) and any(key.startswith(f"{name}.") for key in KEYS):
            yield from _entries(value, file, f"{name}.")
        else:
            whole = f"{name}.{next(iter(value))}" if isinstance(value, dict) and value else name
            hint = (
                did_you_mean(whole, KEYS)
                or did_you_mean(name, KEYS)
                or f" The settings are {', '.join(KEYS)}."
            )
            raise TokenbookError(f"Unknown setting {whole} in {file}.{hint}")
