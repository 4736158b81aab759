"""How a caller waits for the writer's thread: as a thread, or under gevent, asyncio or trio."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future


def _is_green() -> bool:
    """Asked each time: `gunicorn --preload` patches a worker long after the application was imported."""
    monkey = sys.modules.get("gevent.monkey")
    return bool(monkey and monkey.is_module_patched("threading"))


def unpatched(module: str, name: str) -> Any:
    """What the standard library has under this name, even if gevent has replaced it."""
    monkey = sys.modules.get("gevent.monkey")
    return monkey.get_original(module, name) if monkey else getattr(import_module(module), name)


_native_lock = unpatched("_thread", "allocate_lock")
native_ident = unpatched("_thread", "get_ident")


def start_thread(target: Callable[[], None], name: str) -> None:
    """A real one. A greenlet would stop all the others whenever the disk or a lock kept it waiting."""
    if _is_green():
        unpatched("_thread", "start_new_thread")(target, ())
    else:
        Thread(target=target, name=name, daemon=True).start()


class Signal:
    """Given once, by `announce` on any thread, to one waiter at a time."""

    __slots__ = ("_future", "_unsent", "_wake")

    def __init__(self) -> None:
        self._unsent = _native_lock()
        self._unsent.acquire()
        self._future: Future[None] | None = None
        self._wake: Callable[[], object] | None = None

    def wait(self, timeout: float) -> None:
        if _is_green():
            event = import_module("gevent.event").Event()
            self._wake = partial(import_module("gevent").get_hub().loop.run_callback_threadsafe, event.set)
            if self._unsent.locked():
                event.wait(timeout)
        elif self._unsent.acquire(True, timeout):
            self._unsent.release()

    async def await_(self, timeout: float) -> None:
        from asyncio import get_running_loop

        try:
            loop = get_running_loop()
        except RuntimeError:
            if "trio" not in sys.modules:
                raise
            loop = None
        if loop:
            await self._await_in_asyncio(loop, timeout)
        else:
            await self._await_in_trio(sys.modules["trio"], timeout)

    async def _await_in_asyncio(self, loop: "AbstractEventLoop", timeout: float) -> None:
        self._future = future = loop.create_future()
        if self._unsent.locked():
            timer = loop.call_later(timeout, _resolve, [future])
            try:
                await future
            finally:
                timer.cancel()

    async def _await_in_trio(self, trio: Any, timeout: float) -> None:
        event = trio.Event()
        self._wake = partial(trio.lowlevel.current_trio_token().run_sync_soon, event.set)
        if self._unsent.locked():
            with trio.move_on_after(timeout):
                await event.wait()


def announce(signals: Iterable[Signal]) -> None:
    by_loop: dict[AbstractEventLoop, list[Future[None]]] = {}
    wakes: list[Callable[[], object]] = []
    for signal in signals:
        signal._unsent.release()
        if future := signal._future:
            by_loop.setdefault(future.get_loop(), []).append(future)
        elif signal._wake:
            wakes.append(signal._wake)
    wakes += [partial(loop.call_soon_threadsafe, _resolve, futures) for loop, futures in by_loop.items()]
    for wake in wakes:
        with suppress(Exception):  # The loop has closed, for which each library has an error of its own.
            wake()


def _resolve(futures: "list[Future[None]]") -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
