"""The providers that the proxy forwards to, each under the first part of a request's path."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from tokenbook.capture.providers.hosts import provider_at
from tokenbook.usage.errors import UsageError
from tokenbook.usage.loopback import is_loopback

HEALTH = "health"


class Provider(NamedTuple):
    url: str
    variable: str  # From which its SDKs take their base URL.
    version: str = ""  # What they expect at the end of it.


PROVIDERS = {
    "openai": Provider("https://api.openai.com", "OPENAI_BASE_URL", "/v1"),
    "anthropic": Provider("https://api.anthropic.com", "ANTHROPIC_BASE_URL"),
    "google": Provider("https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL"),
    "xai": Provider("https://api.x.ai", "XAI_BASE_URL", "/v1"),
    "openrouter": Provider("https://openrouter.ai/api", "OPENROUTER_BASE_URL", "/v1"),
}


class Upstream(NamedTuple):
    name: str
    url: str  # What stands in place of /NAME.
    host: str
    version: str  # Follows /NAME in the base URL that callers are given.
    provider: str | None  # None leaves it to the wire format.
    via: str | None  # The network's own proxy.

    @property
    def variable(self) -> str:
        known = PROVIDERS.get(self.name)
        return known.variable if known else f"{self.name.upper().replace('-', '_')}_BASE_URL"

    def base_url(self, address: str) -> str:
        return f"{address}/{self.name}{self.version}"


def upstream(name: str, url: str) -> Upstream:
    """`url` is the base URL that an SDK would be given, with or without its /v1."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name) or name == HEALTH:
        raise UsageError(f"An upstream's name has small letters, digits, _ and -, and is not {HEALTH}.")
    url = url.strip().rstrip("/")
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = parts.port != 0 and not re.search(r"[\s?#]", url) and "@" not in parts.netloc
        if parts.scheme in ("http", "https") and (host := parts.hostname) and is_plain:
            known = PROVIDERS.get(name)
            version = "/v1" if url.endswith("/v1") else known.version if known and not parts.path else ""
            provider = provider_at(host) or (name if known else None)
            via = None if is_loopback(host) or proxy_bypass(host) else parts.scheme
            return Upstream(
                name, url.removesuffix("/v1"), host, version, provider, getproxies().get(via or "")
            )
    # Not the URL itself, which could hold a key.
    raise UsageError(
        f"The URL for {name} must be like https://llm.example.com/v1, with no password or query."
    )


def upstreams(given: Mapping[str, str]) -> dict[str, Upstream]:
    usual = {name: provider.url + provider.version for name, provider in PROVIDERS.items()}
    return {name: upstream(name, url) for name, url in {**usual, **given}.items()}


def variables(targets: Iterable[Upstream], address: str) -> dict[str, str]:
    """What points programs at the proxy that listens at `address`."""
    return {target.variable: target.base_url(address) for target in targets}
