"""All that is kept of an exception: whether the call failed for certain, and an HTTP status."""

from contextlib import suppress

from tokenbook.capture.rows import State

# By class name, so that no HTTP library has to be imported.
_NEVER_SENT = {
    "ConnectError", "ConnectTimeout", "PoolTimeout", "UnsupportedProtocol", "ProxyError",
    "ConnectionRefusedError", "gaierror", "ClientConnectorError", "ConnectionTimeoutError",
}  # fmt: skip
_MAY_HAVE_ARRIVED = {
    "TimeoutError", "ConnectionError", "TransportError", "APIConnectionError", "Timeout", "IncompleteRead",
    "ClientConnectionError", "ClientPayloadError", "ChunkedEncodingError", "RpcError",
}  # fmt: skip
_MAX_CAUSES = 8


def http_status(value: object) -> int | None:
    return int(value) if isinstance(value, int) and 100 <= value <= 599 else None


def _status_of(error: BaseException) -> int | None:
    with suppress(Exception):  # These may be properties, and the caller's exception must get through.
        for holder in (error, getattr(error, "response", None)):
            for name in ("status_code", "status", "code"):
                if status := http_status(getattr(holder, name, None)):
                    return status
    return None


def judge(error: BaseException) -> tuple[State, int | None]:
    """Unknown means that the provider may have done, and billed, the work."""
    if not isinstance(error, Exception):
        return "unknown", None
    if status := _status_of(error):
        return "failed" if status >= 300 else "unknown", status
    names: set[str] = set()
    cause: BaseException | None = error
    for _ in range(_MAX_CAUSES):
        if cause is not None:
            names.update(kind.__name__ for kind in type(cause).__mro__)
            cause = cause.__cause__
    is_unknown = names.isdisjoint(_NEVER_SENT) and not names.isdisjoint(_MAY_HAVE_ARRIVED)
    return "unknown" if is_unknown else "failed", None
