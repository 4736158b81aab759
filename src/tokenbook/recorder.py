"""`tokenbook.Recorder`: the capture core, with the settings and the report that lie above it."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import IO, TYPE_CHECKING, Any, NoReturn, Self, TypeVar, overload

from tokenbook import settings
from tokenbook.capture.caps.budgets import Budget, enforced
from tokenbook.capture.core import Core, Response
from tokenbook.capture.lineage import Context, Function
from tokenbook.capture.metrics import Projection, amount
from tokenbook.capture.rows import Call
from tokenbook.reports.calls.bounds import Bound, microseconds
from tokenbook.usage.errors import UsageError
from tokenbook.usage.money import from_dollars

if TYPE_CHECKING:
    from tokenbook.capture.caps.caps import Caps
    from tokenbook.capture.everywhere import Instrumentation

Client = TypeVar("Client")


class _Frozen(dict[str, Any]):
    """Still a dict, so that json and web frameworks can send it, which they cannot a mapping proxy."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A public report is read-only.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return _Frozen, (dict(self),)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return _Frozen({name: _frozen(inner) for name, inner in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def caps_for(given: settings.Settings, budgets: Iterable[Budget] = ()) -> "Caps | None":
    """For a Core: the enforced budgets of config.toml, and these."""
    if not (all_enforced := enforced(given, budgets)):
        return None
    from tokenbook.capture.caps.caps import Caps
    from tokenbook.pricing import Prices
    from tokenbook.reports.budgets.costs import CallCosts
    from tokenbook.reports.engine.dates import configured_zone

    prices = Prices(given.prices)
    return Caps(all_enforced, prices, CallCosts(prices, given, configured_zone(given)))


class Recorder:
    """Puts each model call on disk before it is sent. Share one among threads, tasks and forked processes.

    `database` is a SQLite file or a postgresql:// URL; by default, the one that `tokenbook calls` reads.
    A label that holds one of `secrets` is not stored. No call waits for the database longer than `timeout`
    seconds before it is sent, nor again afterwards. Raises ReservationError if it cannot be opened.
    `budgets` are caps, beside the enforced budgets of config.toml.
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        *,
        secrets: Iterable[str | None] = (),
        timeout: float = 5,
        budgets: Iterable[Budget] = (),
    ) -> None:
        given = settings.load()
        location = given.capture_url if database is None else os.fspath(database)
        self._core = Core(location, secrets, timeout, caps_for(given, budgets))
        # A relative path keeps its meaning if the program changes directory.
        self._location = location if "://" in location else self._core.writer.database.name

    def capture(
        self,
        send: Callable[[], Response],
        *,
        metrics: Callable[[Response], Projection] | None = None,
        provider: str | None = None,
        model: str | None = None,
        operation: str | None = None,
        most_usd: Decimal | float | None = None,
    ) -> Response:
        """Commits a pending row, calls `send` once, and returns its response or raises its exception.

        `metrics` maps the response to a `tokenbook.Metrics`, a list of them, or None.
        A cap holds `most_usd` for the call, or else the most that `model` can cost.
        Without calling `send`, it raises ReservationError if the row cannot be written, and BudgetExceeded
        if the hold does not fit.
        """
        return self._core.capture(self._call(provider, model, operation, most_usd), send, metrics)

    async def acapture(
        self,
        send: Callable[[], Awaitable[Response]],
        *,
        metrics: Callable[[Response], Projection] | None = None,
        provider: str | None = None,
        model: str | None = None,
        operation: str | None = None,
        most_usd: Decimal | float | None = None,
    ) -> Response:
        """`capture` for asyncio and trio. It never blocks the event loop."""
        call = self._call(provider, model, operation, most_usd)
        return await self._core.acapture(call, send, metrics)

    def _call(self, provider: object, model: object, operation: object, most_usd: object) -> Call:
        most = None if most_usd is None else amount(most_usd)
        if most is None and most_usd is not None:
            raise UsageError("most_usd must be a number of dollars from 0 to 1,000,000.")
        call, caps = self._core.new_call("call", provider, model, operation), self._core.caps
        return caps.hold(call, most=None if most is None else from_dollars(most)) if caps else call

    @overload
    def context(self, /, **labels: object) -> Context: ...
    @overload
    def context(self, function: Function, /, **labels: object) -> Function: ...
    def context(self, function: Function | None = None, /, **labels: object) -> Context | Function:
        """Calls inside this `with` block, or this decorated function, get `labels` and share a random id.

        A value is text, a whole number or a UUID. Labels add to those of outer contexts; None takes one away.
        """
        if function is not None and not callable(function):
            raise UsageError('A context\'s id is anonymous. Give labels by name: context(customer="c42").')
        return Context(labels) if function is None else Context(labels)(function)

    def instrument(self, client: Client, *, provider: str | None = None, stream_usage: bool = True) -> Client:
        """Records every model request of an openai, anthropic, google-genai, httpx or httpx2 client.

        The client is changed in place, and returned. `provider` names who is behind a gateway.
        `stream_usage=False` is for a server that rejects `stream_options`.
        """
        from tokenbook.capture.exchange import Options
        from tokenbook.capture.instrument import instrument

        instrument(client, Options(self._core, provider, stream_usage))
        return client

    def instrument_all(
        self, *, hosts: Iterable[str] = (), provider: str | None = None, stream_usage: bool = True
    ) -> "Instrumentation":
        """Records every model request that this process makes through httpx, httpx2 or aiohttp.

        A request is known by its provider's host or SDK. `hosts` adds gateways, and `provider` names who is
        behind those. To stop, call the result's `undo()`, or use it in a `with` statement.
        """
        from tokenbook.capture.everywhere import Instrumentation
        from tokenbook.capture.exchange import Options

        return Instrumentation(Options(self._core, provider, stream_usage), hosts)

    def run(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        agent: str | None = None,
        stdout: IO[bytes] | None = None,
        **options: Any,
    ) -> int:
        """Runs gemini, claude or codex as one recorded session, and returns its exit status.

        Its output goes to `stdout`, or to this process's own. `options` go to subprocess.Popen.
        """
        from tokenbook.capture.sessions.session import run_session

        words = [command] if isinstance(command, str) else [os.fspath(word) for word in command]
        return run_session(self._core, words, agent, stdout, **options)

    def report(
        self,
        start: Bound = None,
        end: Bound = None,
        *,
        by: str | Sequence[str] = (),
        labels: Mapping[str, object] | None = None,
        public: bool = False,
    ) -> Mapping[str, Any]:
        """What `tokenbook calls --json` prints, for the calls that began from `start` up to `end`.

        A bound is a datetime with a time zone, a date, ISO 8601 text, or Unix nanoseconds.
        `by` names the labels or columns to group by. `labels` keeps the calls with a value, or any of a list.
        `public=True` gives a frozen copy that holds only aggregates and published model names.
        """
        from tokenbook.pricing import Prices
        from tokenbook.reports.calls.summary import summarize

        prices = Prices(settings.load().prices)
        report, _ = summarize(
            self._location, prices, microseconds(start, end), by=by, labels=labels, public=public
        )
        return _frozen(report) if public else report

    def close(self) -> None:
        """Waits for queued writes and closes the connection. A later call opens it again."""
        self._core.writer.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
