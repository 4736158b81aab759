"""Names of providers, models and operations, and the application's own labels, are the only text that is
stored. All are screened."""

import logging
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from uuid import UUID

from tokenbook.usage.errors import UsageError

MAX_LENGTH = 128
MAX_LABELS = 16
# A label becomes a column of the report, which has these already.
RESERVED = frozenset((
    "kind", "provider", "model", "operation", "events", "input", "cache_read", "cache_write", "output",
    "reasoning", "total", "cost_usd", "reported_usd", "estimated_usd", "unpriced_events", "requests",
    "sessions", "pending", "succeeded", "failed", "partial", "unknown", "uncertain", "without_usage",
    "images", "seconds",
))  # fmt: skip
_REMEMBERED = 4096

log = logging.getLogger("tokenbook")

_NAME = re.compile(r"[^\W\d][\w.-]{0,63}")
_PLAIN = re.compile(r"[\w~@][\w .:/@+~()\[\]-]*")
_PRIVATE = re.compile(
    r"""
      :// | \bwww\. | \b(?:data|mailto): | \blocalhost[:/] | \b\d{1,3}(?:\.\d{1,3}){3}\b      # URLs
    | \.(?:com|net|org|io|ai|dev|app|cloud|internal|local)(?::\d+)?/
    | @[\w-]+\.[a-z]{2} | :\S+@[a-z]                                      # Addresses, and user:password@host
    | (?<![a-z0-9])(?:
          sk-[\w-]{4} | [sr]k_(?:live|test)_ | (?:xai-|pplx-|gsk_|hf_|r8_|gh[pousr]_)[a-z0-9]{12}
        | github_pat_ | glpat- | xox[a-z]- | ya29\. | bearer\ | basic\ [a-z0-9]{16}
      )
    | (?-i: AIza[\w-]{10} | A[KS]IA[A-Z0-9]{12} | eyJ[\w-]{8} )
    | [a-z0-9]{32}                                                        # Keys that have no prefix
    """,
    re.VERBOSE | re.IGNORECASE,
)


def label_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(
            "A label's name has up to 64 letters, digits and _ . -, and starts with a letter or _."
        )
    if name in RESERVED:
        raise UsageError(f"{name} is a column of the report already, so a label needs another name.")
    return name


def label_text(value: object) -> object:
    """Ids are often numbers or UUIDs. Any other object's text could hold anything, so it is not asked for."""
    if isinstance(value, Enum):
        value = value.value
    is_id = isinstance(value, UUID) or (isinstance(value, int) and value.bit_length() <= 256)
    return str(value) if is_id else value


class Labels(dict[str, str | None]):
    """Remembers each verdict, as an application uses the same few labels over and over."""

    def __init__(self, secrets: Iterable[str | None] = ()) -> None:
        self._secrets: frozenset[str] = frozenset()
        self._warned: set[str] = set()
        self.add_secrets([secrets] if isinstance(secrets, str) else secrets)

    def add_secrets(self, secrets: Iterable[str | None]) -> None:
        self._secrets |= {secret.strip().casefold() for secret in secrets if secret and secret.strip()}
        self.clear()

    def __missing__(self, text: str) -> str | None:
        label = text.strip()
        is_safe = (
            len(label.encode(errors="replace")) <= MAX_LENGTH
            and _PLAIN.fullmatch(label)
            and not _PRIVATE.search(label)
            and not any(secret in label.casefold() for secret in self._secrets)
        )
        if len(self) >= _REMEMBERED:
            self.clear()
        verdict = self[text] = label if is_safe else None
        return verdict

    def screen(self, value: object) -> str | None:
        """The label, or None if it may not be stored."""
        return self[value] if isinstance(value, str) and len(value) <= 2 * MAX_LENGTH else None

    def screen_all(self, given: Mapping[str, object]) -> dict[str, str] | None:
        """What may be stored of a context's labels. The outermost come first, and are the ones kept."""
        kept: dict[str, str] = {}
        for name, value in given.items():
            if value is None or (isinstance(value, str) and not value):
                continue
            if not self[name]:
                self._warn("A label is dropped, because its name may be private.")
            elif len(kept) == MAX_LABELS:
                self._warn(f"A call has at most {MAX_LABELS} labels, so the innermost are dropped.")
            elif text := self.screen(value):
                kept[name] = text
            else:
                self._warn(
                    f"A value of the label {name} is dropped: it is not a plain name, or may be private."
                )
        return kept or None

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _REMEMBERED:
            self._warned.add(message)
            log.warning("%s", message)
