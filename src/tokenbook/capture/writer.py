"""One thread commits for all of a recorder's callers: whatever is queued goes into one transaction.

Callers only wait, each with its own deadline, so nothing that the database, the disk or a name server
does can hold one for longer. Queuing is safe anywhere, even inside the garbage collector.
"""

import logging
import os
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock, RLock, Thread, get_ident
from typing import TYPE_CHECKING

import msgspec

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.reading import still_pending
from tokenbook.capture.rows import Call, Ending, Entry
from tokenbook.capture.stores.database import Database
from tokenbook.capture.sums import parts_of, stored_sums

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

# A task runs on the writer's thread, for an ending that depends on what is stored.
Task = Callable[[Database], Ending | None]

log = logging.getLogger("tokenbook")
_encode = msgspec.json.Encoder().encode


class Write:
    __slots__ = ("change", "committed", "done", "failure", "future", "withdrawn")

    def __init__(self, change: Call | Ending | Task | None) -> None:
        self.change = change
        self.committed = False
        self.failure = ""
        self.withdrawn = False
        self.done = Lock()
        self.done.acquire()
        self.future: Future[None] | None = None


class Writer:
    def __init__(self, database: Database, timeout: float) -> None:
        self.database = database
        self.timeout = timeout
        self._stopping = False
        self._reset()
        _writers.add(self)

    def _reset(self) -> None:
        self._queue: SimpleQueue[Write | None] = SimpleQueue()
        self._thread: Thread | None = None
        self._starting = RLock()

    def submit(self, change: Call | Ending | Task | None) -> Write:
        """None only opens the database, and commits after all that was queued before it."""
        write = Write(change)
        if self._thread is None:
            with self._starting:
                if self._thread is None:
                    thread = Thread(target=self._serve, name="tokenbook-writer", daemon=True)
                    thread.start()
                    self._thread = thread
        self._queue.put(write)
        return write

    def wait(self, write: Write | None) -> None:
        # The garbage collector can close a stream on the writer's own thread.
        if write and self._thread and get_ident() != self._thread.ident:
            write.done.acquire(True, self.timeout)

    async def await_(self, write: Write | None) -> None:
        """Cancelling this leaves the write queued."""
        if write is None:
            return
        from asyncio import get_running_loop

        loop = get_running_loop()
        write.future = future = loop.create_future()
        if write.done.locked():
            timer = loop.call_later(self.timeout, _resolve, [future])
            try:
                await future
            finally:
                timer.cancel()

    def flush(self) -> None:
        """Waits for all that is queued, then closes the connection. A later write opens it again."""
        if self._thread and self._stopping:
            self._thread.join(self.timeout)
        elif self._thread:
            # Two steps, because a batch's tasks run before its commit.
            self.wait(self.submit(lambda database: None))
            self.wait(self.submit(lambda database: database.close()))

    def stop(self) -> None:
        """For when the recorder is gone."""
        self._stopping = True
        self._queue.put(None)

    def _serve(self) -> None:
        queue = self._queue
        while True:
            batch = [queue.get()]
            batch += [queue.get() for _ in range(queue.qsize())]
            writes = [write for write in batch if write]
            self._commit(writes)
            _announce(writes)
            if len(writes) < len(batch):
                self.database.close()
                return

    def _commit(self, writes: list[Write]) -> None:
        calls: list[Call] = []
        endings: dict[str, Ending] = {}
        must_open = False
        try:
            for write in writes:
                change = write.change
                if isinstance(change, Call):
                    if not write.withdrawn:
                        calls.append(change)
                elif change is None:
                    must_open = True
                elif ending := change if isinstance(change, Ending) else change(self.database):
                    endings.setdefault(ending.call.id, ending)
            if calls or endings or must_open:
                store(self.database, calls, list(endings.values()))
        except Exception as error:
            failure = str(error) if isinstance(error, DatabaseError) else f"unexpected {type(error).__name__}"
            for write in writes:
                write.failure = failure
            if endings:
                log.warning("%d calls could not be finalized, and stay pending. %s", len(endings), failure)
        else:
            for write in writes:
                write.committed = True


def _json(entries: list[Entry] | None) -> str | None:
    return _encode(entries).decode() if entries else None


def store(database: Database, calls: list[Call], endings: list[Ending]) -> None:
    """One transaction. An ending for a row that is not pending is dropped."""
    while True:
        rows = [
            (call.id, call.kind, state, finished, status, _json(metrics), job, _json(carried))
            for call, state, finished, status, metrics, job, carried in endings
        ]
        finished = (ending for ending in endings if ending.state != "pending")
        parts = (part for ending in finished for part in parts_of(ending.call, ending.state, ending.metrics))
        if database.write(calls, rows, stored_sums(parts) if endings else ()):
            return
        pending = still_pending(database, [ending.call.id for ending in endings])
        if len(pending) == len(endings):
            raise DatabaseError(f"{database.name}: pending rows could not be changed")
        endings = [ending for ending in endings if ending.call.id in pending]


def _announce(writes: list[Write]) -> None:
    by_loop: dict[AbstractEventLoop, list[Future[None]]] = {}
    for write in writes:
        write.done.release()
        if future := write.future:
            by_loop.setdefault(future.get_loop(), []).append(future)
    for loop, futures in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_resolve, futures)


def _resolve(futures: "list[Future[None]]") -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)


_writers: weakref.WeakSet[Writer] = weakref.WeakSet()


def _flush_all() -> None:
    for writer in list(_writers):
        writer.flush()


def _reset_all() -> None:
    for writer in _writers:
        writer._reset()


# At exit finalizers run newest first, so this one follows those of the streams that were left open.
weakref.finalize(Writer, _flush_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_all)
