"""What a budget is, checked from config.toml or from code."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Required, TypedDict

from tokenbook.settings import Settings
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.fields import FILTERS
from tokenbook.usage.money import from_dollars
from tokenbook.usage.names import MAX_NAME, is_name
from tokenbook.usage.spelling import did_you_mean

MONTHLY = "monthly"  # The name of budget.monthly_usd.
MAX_BUDGETS = 1000
_MOST_DOLLARS = 10**9
_PERIODS = ("day", "week", "month")
_IN_CODE = ("name", "usd", "per", "enforce", "labels", "each")
_IN_CONFIG = (*_IN_CODE[1:], "notify", "thresholds", *FILTERS)


class Budget(TypedDict, total=False):
    """A cap for `Recorder(budgets=[...])`, with the keys of a budget in config.toml."""

    name: str
    usd: Required[Decimal | float]
    per: Literal["day", "week", "month", "run"]  # By default "month". A run is this recorder's calls.
    labels: Mapping[str, object]  # It covers the calls that have all of these.
    each: str  # One such budget for every value of this label.


class Allowance(NamedTuple):
    """A budget, once it is checked."""

    name: str
    limit: int  # Picodollars.
    per: str = "month"
    enforce: bool = False
    labels: Mapping[str, str] = {}
    each: str = ""
    filters: Mapping[str, Sequence[str]] = {}
    notify: Sequence[str] = ()
    thresholds: Sequence[float] = (80, 100)  # Percent.

    @property
    def is_of_calls(self) -> bool:
        """Whether it covers captured calls alone."""
        return bool(self.enforce or self.labels or self.each)


def _is_number(value: object, most: int) -> bool:
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return is_number and value == value and 0 <= value <= most  # type: ignore[operator]


def _is_words(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(word, str) for word in value)


def _labels(given: Mapping[str, object], each: str) -> dict[str, str]:
    from tokenbook.capture.labels import MAX_LABELS, Labels, label_name, label_text

    screen, labels = Labels().screen, {}
    for name in (*given, *filter(None, [each])):
        if not screen(label_name(name)):
            raise UsageError("No call can have such a label, because its name may be private.")
    for name, value in given.items():
        if not (text := screen(label_text(value))):
            raise UsageError(
                f"The label {name} needs one value that a call can have: a plain name or a number."
            )
        labels[name] = text
    if len({*labels, each} - {""}) > MAX_LABELS:
        raise UsageError(f"A call has at most {MAX_LABELS} labels.")
    return labels


def _checked(name: object, given: Mapping[str, Any], *, in_code: bool) -> Allowance:
    def value(key: str, default: Any, fits: Callable[[Any], object], expected: str) -> Any:
        if not fits(found := given.get(key, default)) and (key in given or default is None):
            raise UsageError(f"{key} must be {expected}.")
        return found

    if not isinstance(name, str) or not is_name(name):
        raise UsageError(f"A name has up to {MAX_NAME} letters, digits, spaces and . _ - @ +.")
    keys, periods = (_IN_CODE, (*_PERIODS, "run")) if in_code else (_IN_CONFIG, _PERIODS)
    for key in given:
        if key not in keys:
            hint = did_you_mean(str(key), keys) or f" The keys are {', '.join(keys)}."
            raise UsageError(f"Unknown key {key!r}.{hint}")
    usd = value(
        "usd",
        None,
        lambda usd: _is_number(usd, _MOST_DOLLARS),
        "a number without quotes, from 0 to a billion",
    )
    per = value("per", "month", lambda per: per in periods, f"one of {', '.join(periods)}")
    enforce = value("enforce", in_code, lambda on: isinstance(on, bool), "true or false, without quotes")
    labels = value("labels", {}, lambda them: isinstance(them, Mapping), 'such as { feature = "search" }')
    each = value("each", "", lambda label: label and isinstance(label, str), 'a label, such as "customer"')
    notify = value(
        "notify",
        (),
        lambda words: _is_words(words) and words[0] and "\0" not in "".join(words),
        'a command and its arguments, such as ["notify-send", "Budget"]',
    )
    thresholds = value(
        "thresholds",
        (80, 100),
        lambda them: isinstance(them, list) and them and all(at and _is_number(at, 10_000) for at in them),
        "a list of percentages, such as [50, 80, 100]",
    )
    filters = {}
    for key in filter(given.__contains__, FILTERS):
        names = [given[key]] if isinstance(given[key], str) else given[key]
        if not _is_words(names) or not all(name.strip(", ") for name in names):
            raise UsageError(f"{key} must be a name in quotes, or a list of them.")
        filters[key] = names
    labels = _labels(labels, each) if labels or each else {}
    budget = Allowance(
        name, from_dollars(usd), per, enforce, labels, each, filters, notify, sorted(set(thresholds))
    )
    if filters and budget.is_of_calls:
        raise UsageError(
            f"{next(iter(filters))} cannot go with enforce, labels or each: "
            "those cover captured calls, which are chosen by their labels."
        )
    if in_code and not enforce:
        raise UsageError("A budget in code is always enforced. Put any other in config.toml.")
    return budget


def configured(settings: Settings) -> list[Allowance]:
    """Those of config.toml, with budget.monthly_usd first."""
    tables = {} if settings.values["budgets"] is None else settings.values["budgets"]
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise TokenbookError(
            f"budgets in {settings.file} must be tables such as [budgets.all], with usd = 50."
        )
    if len(tables) > MAX_BUDGETS:
        raise TokenbookError(
            f"{settings.file} has more than {MAX_BUDGETS} budgets. One with each serves many."
        )
    budgets = [Allowance(MONTHLY, limit)] if (limit := settings.monthly_budget) else []
    if budgets and MONTHLY in tables:
        raise TokenbookError(
            f"{settings.file} has both budget.monthly_usd and [budgets.{MONTHLY}]. Keep one."
        )
    for name, table in tables.items():
        try:
            budgets.append(_checked(name, table, in_code=False))
        except UsageError as error:
            shown = name if is_name(name) else repr(name[:MAX_NAME])
            raise TokenbookError(f"[budgets.{shown}] in {settings.file}: {error}") from None
    return budgets


def enforced(settings: Settings, in_code: Iterable[Budget]) -> list[Allowance]:
    """A budget in code adds to those of config.toml, and never lifts one."""
    caps = [budget for budget in configured(settings) if budget.enforce]
    for place, given in enumerate(in_code):
        if not isinstance(given, Mapping):
            raise UsageError('budgets must be a list such as [{"name": "search", "usd": 500}].')
        try:
            caps.append(_checked(given.get("name", str(place + 1)), given, in_code=True))
        except UsageError as error:
            raise UsageError(f"budgets[{place}]: {error}") from None
    return caps
