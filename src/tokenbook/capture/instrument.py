"""Finds the HTTP clients inside an SDK's client, and wraps their transports in place.

No SDK has a public way to do this that keeps its own defaults and proxies, so the attributes used here
are private. Tests pin each, and a client that lacks one is refused.
"""

import inspect
import sys
import weakref
from types import ModuleType
from typing import Any

from tokenbook.capture.exchange import SHORTEST_REAL_KEY, Options
from tokenbook.capture.transport import OPTIONS, Recording
from tokenbook.usage.errors import UsageError


class UnsupportedClientError(UsageError, TypeError):
    """The client's calls could not all be recorded, so it was left as it is."""


def _library_of(client: object) -> ModuleType | None:
    loaded = filter(None, map(sys.modules.get, ("httpx2", "httpx")))
    return next((http for http in loaded if isinstance(client, http.Client | http.AsyncClient)), None)


def _comes_from(client: object, *packages: str) -> bool:
    homes = (f"{kind.__module__}." for kind in type(client).__mro__)
    return any(home.startswith(f"{package}.") for home in homes for package in packages)


def _refusal(client: object, reason: str) -> UnsupportedClientError:
    kind = client if isinstance(client, type) else type(client)
    return UnsupportedClientError(
        f"Cannot instrument {kind.__module__}.{kind.__qualname__}: {reason}. "
        "recorder.instrument_all() covers whatever sends through httpx, httpx2 or aiohttp; "
        "wrap any other call in recorder.capture()."
    )


def _inside_google(client: Any) -> list[Any]:
    api = client._api_client
    options = api._http_options
    if api._use_google_auth_sync() or api._use_google_auth_async():
        raise _refusal(client, "with mutual TLS it sends through google-auth, not httpx")
    http = _library_of(api._async_httpx_client)
    accepted = inspect.signature(http.AsyncClient).parameters if http else {}
    only_for_aiohttp = set(options.async_client_args or ()) - set(accepted)
    if api._use_aiohttp() and (options.aiohttp_client or only_for_aiohttp):
        raise _refusal(
            client, "it is set up for aiohttp; give it HttpOptions(httpx_async_client=...) instead"
        )
    return [api._httpx_client, api._async_httpx_client]


def _http_clients(client: Any) -> list[Any]:
    if _library_of(client):
        return [client]
    if _comes_from(client, "openai", "anthropic") and hasattr(client, "with_options"):
        client._build_request  # noqa: B018  # If it is missing, this raises before anything is changed.
        return [client._client]
    if _comes_from(client, "google.genai"):
        return _inside_google(client)
    raise _refusal(client, "it is not a client of openai, anthropic, google-genai, httpx or httpx2")


def _check(client: object, http_client: Any) -> None:
    if not (http := _library_of(http_client)):
        raise _refusal(client, "its HTTP client is neither httpx's nor httpx2's")
    own_send = type(http_client).send not in (http.Client.send, http.AsyncClient.send)
    if own_send and not hasattr(http_client, "_client_for_running_loop"):
        raise _refusal(client, "its HTTP client overrides send(), so requests may not reach the transport")
    http_client._transport, http_client._mounts.items()  # Missing ones raise now, before any is wrapped.


def _wrap(http_client: Any, options: Options | None) -> Any:
    """Without `options`, only the requests that carry their own are recorded."""
    http = _library_of(http_client)
    assert http

    def wrapped(transport: Any) -> Recording:
        if isinstance(transport, Recording):
            transport.options = options or transport.options
            return transport
        return Recording(transport, http, options)

    http_client._transport = wrapped(http_client._transport)
    http_client._mounts = {pattern: to and wrapped(to) for pattern, to in http_client._mounts.items()}
    # Google's async client sends through another, which it makes for each event loop.
    if for_loop := getattr(type(http_client), "_client_for_running_loop", None):
        outer = weakref.proxy(http_client)
        http_client._client_for_running_loop = lambda: _wrap(for_loop(outer), options)
    return http_client


def _follow(client: Any, options: Options) -> None:
    """Marks each request of an openai or anthropic client, and of its copies.

    Frameworks share one HTTP client among models, and replace it when they open a model again.
    """
    # An HTTP client that the SDK made itself is shared only with copies, also those made before now.
    is_own = type(client._client).__name__ in ("SyncHttpxClientWrapper", "AsyncHttpxClientWrapper")
    wrapped = _wrap(client._client, options if is_own else None)

    def build_request(*args: Any, **kwargs: Any) -> Any:
        nonlocal wrapped
        if client._client is not wrapped:
            _check(client, client._client)
            wrapped = _wrap(client._client, None)
        request = type(client)._build_request(client, *args, **kwargs)
        request.extensions[OPTIONS] = options
        return request

    def copy(**changes: Any) -> Any:
        made = type(client).copy(client, **changes)
        if made._client is client._client:
            _follow(made, options)
        else:
            instrument(made, options)
        return made

    client._build_request = build_request
    client.copy = client.with_options = copy


def instrument(client: object, options: Options) -> None:
    try:
        http_clients = _http_clients(client)
        for http_client in http_clients:
            _check(client, http_client)
    except AttributeError:
        raise _refusal(client, "its HTTP client is not where this version of tokenbook expects it") from None
    sdk: Any = getattr(client, "_api_client", client)
    keys = [getattr(sdk, name, None) for name in ("api_key", "auth_token")]
    options.core.labels.add_secrets(k for k in keys if isinstance(k, str) and len(k) >= SHORTEST_REAL_KEY)
    if hasattr(sdk, "_use_aiohttp"):  # Google's async calls use aiohttp whenever it happens to be installed.
        sdk._use_aiohttp = lambda: False
    if _comes_from(client, "openai", "anthropic") and not _library_of(client):
        _follow(client, options)
    else:
        for http_client in http_clients:
            _wrap(http_client, options)
