"""Whose request this is: an instrumented client's, an `instrument_all`'s, or nobody's."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from re import fullmatch
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from tokenbook.capture.exchange import Options
from tokenbook.capture.providers.hosts import is_from_sdk, serves_models
from tokenbook.capture.providers.routes import Route, route_of
from tokenbook.usage.errors import UsageError

Address = tuple[str, int | None]  # A host, and a port unless any will do.
_PORTS = {"http": 80, "https": 443}


class Url(Protocol):
    """httpx's, httpx2's or yarl's."""

    @property
    def scheme(self) -> str: ...
    @property
    def host(self) -> str | None: ...
    @property
    def port(self) -> int | None: ...
    @property
    def path(self) -> str: ...


class Cover(NamedTuple):
    """One `instrument_all`."""

    options: Options
    gateways: frozenset[Address]


covers: tuple[Cover, ...] = ()  # The latest first. It is replaced whole, so a request needs no lock.


def _address(given: object) -> Address:
    if isinstance(given, str):
        with suppress(ValueError):
            url = urlsplit(given.strip() if "://" in given else f"//{given.strip()}")
            if url.hostname and fullmatch(r"[\w.:-]+", url.hostname):
                return url.hostname, url.port
    # Not the entry itself, as a URL can hold a password.
    raise UsageError('Each of hosts must be a name, as in "llm.example.com", a name and a port, or a URL.')


def addresses(hosts: Iterable[str]) -> frozenset[Address]:
    return frozenset(map(_address, [hosts] if isinstance(hosts, str) else hosts))


def _at_gateway(host: str, url: Url) -> Options | None:
    for options, gateways in covers:
        if gateways and ((host, None) in gateways or (host, url.port or _PORTS.get(url.scheme)) in gateways):
            return options
    return None


def claim(
    method: str, url: Url, headers: Mapping[str, str], own: Options | None = None
) -> tuple[Options, Route] | None:
    """`own` are the options of the client, if it is instrumented itself."""
    latest = covers[:1]
    if not (own or latest):
        return None
    host = url.host or ""
    gateway = _at_gateway(host, url)
    to_provider = bool(gateway) or serves_models(host) or is_from_sdk(headers)
    if not (own or to_provider) or not (route := route_of(method, host, url.path, to_provider)):
        return None
    return own or gateway or latest[0].options._replace(provider=None), route
