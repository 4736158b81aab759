"""Reserve, run, finalize: the one core under `capture()`, instrumented clients and CLI sessions."""

import inspect
import logging
import sys
import weakref
from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, TypeVar, cast

from tokenbook.capture.errors import BudgetExceeded, DatabaseError, ReservationError
from tokenbook.capture.failures import judge
from tokenbook.capture.labels import Labels
from tokenbook.capture.lineage import SCOPE, Child, new_id, own_metrics
from tokenbook.capture.metrics import Projection, clean
from tokenbook.capture.rows import Call, Ending, Kind, now_us
from tokenbook.capture.stores import database_at
from tokenbook.capture.writer import Write, Writer
from tokenbook.usage.errors import UsageError

if TYPE_CHECKING:
    from tokenbook.capture.caps.caps import Caps

Response = TypeVar("Response")
MAX_TIMEOUT = 3600

log = logging.getLogger("tokenbook")


@cache
def _refusal_type(own: type, *sdk_errors: type) -> Callable[..., ReservationError]:
    return type(own.__name__, (own, *sdk_errors), {"__module__": "tokenbook"}) if sdk_errors else own


def for_sdks(refusal: ReservationError) -> ReservationError:
    """These SDKs wrap and retry any exception from a transport that is not one of their own."""
    loaded = (
        getattr(sys.modules.get(name.lower()), f"{name}Error", None) for name in ("Anthropic", "OpenAI")
    )
    kind = _refusal_type(cast(type, type(refusal)), *filter(None, loaded))
    return kind(str(refusal), refusal.budget) if isinstance(refusal, BudgetExceeded) else kind(str(refusal))


def _warn_of_metrics(error: Exception) -> None:
    # Only the type: the message could quote the response.
    log.warning("metrics raised %s, so the call stays pending", type(error).__name__)


class Core:
    def __init__(
        self, location: str, secrets: Iterable[str | None], timeout: float, caps: "Caps | None" = None
    ) -> None:
        if not 0 < timeout <= MAX_TIMEOUT:
            raise UsageError(f"timeout must be above 0 and at most {MAX_TIMEOUT} seconds, not {timeout}.")
        self.labels, self.caps = Labels(secrets), caps
        try:
            self.writer = Writer(database_at(location, timeout, writable=True), timeout, caps)
        except DatabaseError as error:
            raise ReservationError(str(error)) from None
        weakref.finalize(self, self.writer.stop).atexit = False
        opening = self.writer.submit(None)
        self.writer.wait(opening)
        if not opening.committed:
            raise ReservationError(f"The capture database cannot be opened. {self._reason(opening)}")

    def new_call(self, kind: Kind, provider: object, model: object, operation: object) -> Call:
        scope = SCOPE.get()
        started = now_us()
        id = new_id(started)
        screen = self.labels.screen
        names = screen(provider), screen(model), screen(operation)
        labels = self.labels.screen_all(scope.labels) if scope.labels else None
        return Call(id, scope.context_id or id, scope.parent_id, kind, *names, started, labels)

    def reserve(self, call: Call) -> None:
        write = self.writer.submit(call)
        try:
            self.writer.wait(write)
            if not write.committed:
                raise self._refusal(write)
        except BaseException:
            self._withdraw(write, call)
            raise

    async def areserve(self, call: Call) -> None:
        write = self.writer.submit(call)
        try:
            await self.writer.await_(write)
            if not write.committed:
                raise self._refusal(write)
        except BaseException:
            self._withdraw(write, call)
            raise

    def _reason(self, write: Write) -> str:
        return write.failure or f"{self.writer.database.name}: no answer within {self.writer.timeout:g} s"

    def _refusal(self, write: Write) -> ReservationError:
        return write.refusal or ReservationError(
            f"The call was not made, because it could not be recorded. {self._reason(write)}"
        )

    def _withdraw(self, write: Write, call: Call) -> None:
        """The call will not be made, but its row may be on its way to the disk."""
        write.withdrawn = True
        if not write.failure:
            self.writer.submit(Ending(call, "failed", now_us()))

    def fail(self, call: Call, error: BaseException, children: list[Child] | None = None) -> Write:
        state, status = judge(error)
        return self.writer.submit(
            Ending(call._replace(kind="parent") if children else call, state, now_us(), status)
        )

    def _succeed(
        self,
        call: Call,
        projection: Projection,
        children: list[Child],
    ) -> Write | None:
        try:
            entries = clean(projection, self.labels)
        except Exception as error:
            log.warning(
                "metrics returned %s, which is not tokenbook.Metrics (%s), so the call stays pending",
                type(projection).__name__,
                type(error).__name__,
            )
            return None
        if children and not (entries := own_metrics(entries, call.model, children)):
            call = call._replace(kind="parent")
        for family in SCOPE.get().families:
            family.append(Child([{"model": call.model, **entry} for entry in entries], None))
        return self.writer.submit(Ending(call, "succeeded", now_us(), None, entries or None))

    def capture(
        self, call: Call, send: Callable[[], Response], metrics: Callable[[Response], Projection] | None
    ) -> Response:
        self.reserve(call)
        children: list[Child] = []
        token = SCOPE.set(SCOPE.get().inside(call, children))
        try:
            response = send()
            if inspect.iscoroutine(response):  # It would be sent later, under a row that says it is over.
                response.close()
                raise UsageError("send returned a coroutine: use `await recorder.acapture(...)`.")
        except BaseException as error:
            self.writer.wait(self.fail(call, error, children))
            raise
        finally:
            SCOPE.reset(token)
        try:
            projection = metrics(response) if metrics else None
        except Exception as error:
            _warn_of_metrics(error)
        else:
            self.writer.wait(self._succeed(call, projection, children))
        return response

    async def acapture(
        self,
        call: Call,
        send: Callable[[], Awaitable[Response]],
        metrics: Callable[[Response], Projection] | None,
    ) -> Response:
        await self.areserve(call)
        children: list[Child] = []
        outer = SCOPE.get()
        SCOPE.set(outer.inside(call, children))
        try:
            sent = send()
            # If `send` was not async after all, the call has been made and paid for.
            response = await sent if inspect.isawaitable(sent) else cast(Response, sent)
        except GeneratorExit as error:  # The task is being destroyed, and may not await again.
            self.fail(call, error, children)
            raise
        except BaseException as error:
            SCOPE.set(outer)
            await self.writer.await_(self.fail(call, error, children))
            raise
        SCOPE.set(outer)
        try:
            projection = metrics(response) if metrics else None
            if inspect.iscoroutine(projection):
                projection = await projection
        except Exception as error:
            _warn_of_metrics(error)
        else:
            await self.writer.await_(self._succeed(call, projection, children))
        return response
