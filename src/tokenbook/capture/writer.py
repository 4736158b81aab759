"""One thread commits for all of a recorder's callers: whatever is queued goes into one transaction.

Callers only wait, each with its own deadline, so nothing that the database, the disk or a name server
does can hold one for longer. Queuing is safe anywhere, even inside the garbage collector.
"""

import logging
import os
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from threading import RLock
from typing import TYPE_CHECKING

from tokenbook.capture.errors import BudgetExceeded, DatabaseError
from tokenbook.capture.packs import pack
from tokenbook.capture.rows import Call, Ending, now_us
from tokenbook.capture.stores.database import Database
from tokenbook.capture.storing import store
from tokenbook.capture.waiting import Signal, announce, native_ident, start_thread, unpatched

if TYPE_CHECKING:
    from tokenbook.capture.caps.caps import Caps

# A task runs on the writer's thread, for an ending that depends on what is stored.
Task = Callable[[Database], Ending | None]

MAX_OWED = 10_000
_DISCARDED = "its row was discarded, perhaps by a trigger"
_RETRY_SECONDS = 1
_MOST_RETRIED = 256  # In one transaction.

log = logging.getLogger("tokenbook")


class Write(Signal):
    __slots__ = ("change", "committed", "failure", "refusal", "withdrawn")

    def __init__(self, change: Call | Ending | Task | None) -> None:
        super().__init__()
        self.change = change
        self.committed = False
        self.failure = ""
        self.refusal: BudgetExceeded | None = None
        self.withdrawn = False


class Writer:
    def __init__(self, database: Database, timeout: float, caps: "Caps | None" = None) -> None:
        self.database = database
        self._caps = caps
        self.timeout = timeout
        self._stopping = False
        self._reset()
        _writers.add(self)

    def _reset(self) -> None:
        self._queue: SimpleQueue[Write | None] = unpatched("queue", "SimpleQueue")()
        self._started = False
        self._starting = RLock()
        self._ident = 0
        self._stopped = Signal()
        # What could not be written, and is tried again.
        self._owed_endings: deque[Ending] = deque()
        self._owed_tasks: deque[Task] = deque()
        self._retry_at = 0.0
        self._retry_size = 1

    def submit(self, change: Call | Ending | Task | None) -> Write:
        """None only opens the database, and commits after all that was queued before it."""
        write = Write(change)
        if not self._started:
            with self._starting:
                if not self._started:
                    start_thread(self._serve, "tokenbook-writer")
                    self._started = True
        self._queue.put(write)
        return write

    def wait(self, write: Write | None) -> None:
        # The garbage collector can close a stream on the writer's own thread.
        if write and self._started and native_ident() != self._ident:
            write.wait(self.timeout)

    async def await_(self, write: Write | None) -> None:
        """Cancelling this leaves the write queued."""
        if write:
            await write.await_(self.timeout)

    def flush(self) -> None:
        """Waits for all that is queued, then closes the connection. A later write opens it again."""
        if self._started and self._stopping:
            self._stopped.wait(self.timeout)
        elif self._started:
            # Two steps, because a batch's tasks run before its commit.
            self.wait(self.submit(_nothing))
            self.wait(self.submit(_close))

    def stop(self) -> None:
        """For when the recorder is gone."""
        self._stopping = True
        self._queue.put(None)

    def _serve(self) -> None:
        self._ident, queue = native_ident(), self._queue
        while True:
            owes = bool(self._owed_endings or self._owed_tasks)
            try:
                batch = [queue.get(timeout=max(self._retry_at - time.monotonic(), 0) if owes else None)]
            except Empty:
                batch = []
            batch += [queue.get() for _ in range(queue.qsize())]
            writes = [write for write in batch if write]
            is_last = len(writes) < len(batch)
            # A task may look for an ending that is owed: that of the job that it settles.
            if owes and (is_last or self._retry_at <= time.monotonic() or any(map(_needs_all, writes))):
                self._retry()
            self._commit(writes)
            self._owe([write for write in writes if write.failure and not write.refusal])
            announce(writes)
            if is_last:
                self.database.close()
                announce([self._stopped])
                return
            if any(map(_prompts_packing, writes)):
                try:
                    pack(self.database)
                except Exception as error:
                    log.warning("Calls could not be packed, which slows reports by label. %s", _reason(error))

    def _commit(self, writes: list[Write]) -> None:
        calls: dict[str, Write] = {}
        reserved: list[Call] = []
        endings: dict[str, Ending] = {}
        must_open = False
        try:
            for write in writes:
                change = write.change
                if isinstance(change, Call):
                    if not write.withdrawn:
                        calls[change.id] = write
                        reserved.append(change)
                elif change is None:
                    must_open = True
                elif ending := change if isinstance(change, Ending) else change(self.database):
                    endings.setdefault(ending.call.id, ending)
            if calls or endings or must_open:
                for id, refusal in store(self.database, reserved, list(endings.values()), self._caps).items():
                    calls[id].refusal = refusal
                    calls[id].failure = str(refusal or f"{self.database.name}: {_DISCARDED}")
        except Exception as error:
            for write in writes:
                write.failure = _reason(error)
        for write in writes:
            write.committed = not write.failure

    def _owe(self, failed: list[Write]) -> None:
        kept = lost = 0
        for write in failed:
            change, owed = write.change, len(self._owed_endings) + len(self._owed_tasks)
            if not owed:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            if isinstance(change, Call):
                # Its row may have been committed just as the connection broke. Those refused later in a long
                # outage have none, and must leave room for the calls that were made.
                if owed < MAX_OWED // 10:
                    self._owed_endings.append(Ending(change, "failed", now_us()))
            elif change is None or change in (_nothing, _close):
                pass
            elif owed >= MAX_OWED:
                lost += 1
            elif isinstance(change, Ending):
                kept += 1
                self._owed_endings.append(change)
            else:
                kept += 1
                self._owed_tasks.append(change)
        if kept:
            log.warning(
                "%d calls stay pending until their endings can be written. %s", kept, failed[0].failure
            )
        if lost:
            log.warning("%d calls stay pending for good: %d endings are waiting already.", lost, MAX_OWED)

    def _retry(self) -> None:
        """Never in one transaction with new calls, which an ending that always fails would then stop."""
        endings, tasks = self._owed_endings, self._owed_tasks
        while endings:
            some = [endings.popleft() for _ in range(min(self._retry_size, len(endings)))]
            if not self._repeat(some):
                endings.extend(some)  # Last, and then one by one, so that it does not hold up the others.
                self._retry_size = 1
                return
            self._retry_size = min(2 * self._retry_size, _MOST_RETRIED)
        while tasks and self._repeat([tasks[0]]):
            tasks.popleft()
        tasks.rotate(-1)

    def _repeat(self, changes: Sequence[Ending | Task]) -> bool:
        self._commit(writes := [Write(change) for change in changes])
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        return writes[0].committed


def _nothing(database: Database) -> None:
    pass


def _close(database: Database) -> None:
    database.close()


def _needs_all(write: Write) -> bool:
    return callable(write.change) and write.change is not _close


def _prompts_packing(write: Write) -> bool:
    """One labelled call in 256 does, by its random id: no process need live long enough to count them."""
    ending = write.change
    return (
        isinstance(ending, Ending)
        and bool(ending.call.labels)
        and ending.call.id.endswith("00")
        and write.committed
    )


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, DatabaseError) else f"unexpected {type(error).__name__}"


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
