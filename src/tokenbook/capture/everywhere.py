"""`instrument_all`: hooks into the HTTP libraries' client classes, so it covers clients of any age.

The hooked methods are private, as no library has a public one for all of its clients. Tests pin each.
"""

import inspect
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple, Self

from tokenbook.capture import coverage
from tokenbook.capture.exchange import Options
from tokenbook.capture.transport import Recording
from tokenbook.usage.errors import UsageError

log = logging.getLogger("tokenbook")

Method = Callable[..., Any]


class _Hook(NamedTuple):
    name: str
    original: Method
    ours: Method


_hooks: dict[type, _Hook] = {}
_changing = threading.Lock()


def _recording_transport(http: ModuleType, original: Method) -> Method:
    def transport_for_url(client: object, url: object) -> Recording:
        transport = original(client, url)
        return transport if isinstance(transport, Recording) else Recording(transport, http)

    return transport_for_url


def _wanted_hooks() -> Iterator[tuple[type, _Hook]]:
    for http in map(import_module, filter(find_spec, ("httpx", "httpx2"))):
        for client in (http.Client, http.AsyncClient):
            original = client._transport_for_url
            yield client, _Hook("_transport_for_url", original, _recording_transport(http, original))
    if find_spec("aiohttp"):
        from aiohttp import ClientSession

        if "middlewares" not in inspect.signature(ClientSession.__init__).parameters:
            log.warning("Calls made directly through aiohttp are not recorded: that needs aiohttp 3.12")
            return
        from tokenbook.capture.middleware import with_recording

        yield ClientSession, _Hook("_request", ClientSession._request, with_recording(ClientSession._request))


def _install() -> None:
    for client, hook in list(_wanted_hooks()):
        if client not in _hooks:
            setattr(client, hook.name, wraps(hook.original)(hook.ours))
            _hooks[client] = hook


def _remove() -> None:
    for client, hook in list(_hooks.items()):
        # If a tracer has wrapped ours since, it stays, and passes everything through.
        if vars(client)[hook.name] is hook.ours:
            setattr(client, hook.name, hook.original)
            del _hooks[client]


class Instrumentation:
    """In force from when it is made until `undo`, or the end of its `with` block."""

    def __init__(self, options: Options, hosts: Iterable[str]) -> None:
        self._cover = coverage.Cover(options, coverage.addresses(hosts))
        if options.provider and not self._cover.gateways:
            raise UsageError("provider names who is behind a gateway, so it needs hosts=[...].")
        with _changing:
            _install()
            coverage.covers = (self._cover, *coverage.covers)

    def undo(self) -> None:
        """Calls that have begun are still recorded to their end."""
        with _changing:
            coverage.covers = tuple(cover for cover in coverage.covers if cover is not self._cover)
            if not coverage.covers:
                _remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()
