"""Provider, model and operation names are the only text that is stored, so they are screened."""

import re
from collections.abc import Iterable

MAX_LENGTH = 128
_REMEMBERED = 4096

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


class Labels(dict[str, str | None]):
    """Remembers each verdict, as an application uses the same few labels over and over."""

    def __init__(self, secrets: Iterable[str | None] = ()) -> None:
        self._secrets: frozenset[str] = frozenset()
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
