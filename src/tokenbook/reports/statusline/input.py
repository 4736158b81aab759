"""What Claude Code hands to its status line. Any field may be absent, or hold something else."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.query import DAY_MS, MINUTE_MS
from tokenbook.usage.readings import FIVE_HOURS, WEEK, Reading

SOURCE = "claude"
_WINDOWS = {"five_hour": FIVE_HOURS, "seven_day": WEEK}
_PROMPT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MOST = 10**12
_LONGEST_TEXT = 4096


class SpendLimit(NamedTuple):
    """Behind a gateway, the fullest of the user's limits. Older gateways give no dollars."""

    percent: float
    resets: int | None
    used_usd: float | None
    limit_usd: float | None


class Handed(NamedTuple):
    session: str
    transcript: str
    model: str
    cost: float | None  # Claude Code's own estimate for the session, in dollars.
    context_tokens: int | None
    context_percent: float | None
    readings: list[Reading]
    spend_limit: SpendLimit | None
    account: str = DEFAULT_ACCOUNT

    def of_account(self, account: str) -> "Handed":
        return self._replace(account=account, readings=[r._replace(account=account) for r in self.readings])


def parse(given: object, now: int) -> Handed | None:
    if not isinstance(given, dict) or not given:
        return None
    transcript = _text(given, "transcript_path")
    named_after = transcript.replace("\\", "/").rpartition("/")[2].removesuffix(".jsonl")
    return Handed(
        _text(given, "session_id") or named_after,
        transcript,
        _text(given, "model", "display_name") or _text(given, "model", "id") or _text(given, "model"),
        _number(given, "cost", "total_cost_usd"),
        *_context(_field(given, "context_window")),
        list(_readings(_field(given, "rate_limits"), now)),
        _spend_limit(_field(given, "rate_limits", "spend_limit"), now),
    )


def _spend_limit(limit: object, now: int) -> SpendLimit | None:
    percent, seconds = _number(limit, "used_percentage"), _number(limit, "resets_at")
    resets = int(seconds * 1000) if seconds else None
    if percent is None or (resets and resets <= now):
        return None
    is_near = resets and resets < now + 366 * DAY_MS
    return SpendLimit(
        percent, resets if is_near else None, _number(limit, "used_usd"), _number(limit, "limit_usd")
    )


def _context(window: object) -> tuple[int | None, float | None]:
    size, percent = _number(window, "context_window_size"), _number(window, "used_percentage")
    tokens = sum(_number(window, "current_usage", name) or 0 for name in _PROMPT)
    if not tokens and size and (total := _number(window, "total_input_tokens") or 0) <= size:
        # Some versions give the sum over all requests here, which is not the size of the context.
        tokens = total if percent is None or abs(100 * total / size - percent) <= 1 else 0
    if percent is None and tokens and size:
        percent = round(100 * tokens / size, 1)
    return int(tokens) or None, percent


def _readings(limits: object, now: int) -> Iterator[Reading]:
    for name, minutes in _WINDOWS.items():
        percent, seconds = _number(limits, name, "used_percentage"), _number(limits, name, "resets_at")
        resets = int(seconds * 1000) if seconds else None
        if resets and resets > now + 2 * minutes * MINUTE_MS:
            resets = None  # No window of this length ends then.
        if percent is not None and percent <= 1000:
            yield Reading(SOURCE, SOURCE, minutes, now, round(float(percent), 4), resets)


def _field(value: Any, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: object, *path: str) -> str:
    text = _field(value, *path)
    return text[:_LONGEST_TEXT] if isinstance(text, str) else ""


def _number(value: object, *path: str) -> float | None:
    number = _field(value, *path)
    is_number = isinstance(number, int | float) and not isinstance(number, bool)
    return number if is_number and 0 <= number <= _MOST else None  # type: ignore[operator, return-value]
