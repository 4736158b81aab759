"""Reads a backlog of logs on every core, and writes the results in batches."""

import os
import sqlite3
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from threading import Thread

from msgspec import msgpack

from tokenbook.ledger.database import LedgerError, transaction
from tokenbook.ledger.reading import Reading, joined, read
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.segments import Packed
from tokenbook.ledger.settling import add_bands
from tokenbook.ledger.sync import Job, stored_bands
from tokenbook.ledger.writer import Writer
from tokenbook.sources.source import Source

BYTES_PER_WORKER = 48 * 2**20  # A worker takes about as long to start as this takes to read.
_MOST_WORKERS = 7  # Beyond this the one writer cannot keep up.
_BYTES_PER_TASK = 2 * 2**20
_BYTES_PER_FILE = 2**16  # Opening and storing a file costs as much as reading this.
_BYTES_PER_COMMIT = 128 * 2**20
SPOOLED_FROM_BYTES = 512 * 2**20

Result = tuple[Job, Reading, Iterable[Packed]]

_ANSWER = msgpack.Decoder(list[tuple[Reading, list[Packed]]])


def ingest(db: sqlite3.Connection, scope: Scope, jobs: list[Job], unread: dict[str, str]) -> list[Job]:
    """Adds the logs that fail to `unread`. Returns the jobs that another run wrote first."""
    bands = add_bands(db, scope.bands) if set(scope.bands).difference(stored_bands(db)) else stored_bands(db)
    sources = {source.name: source for source in scope.sources}
    jobs = _with_recalled(db, jobs, sources)
    total, done, written = sum(map(_cost, jobs)), 0, 0
    batch: list[Result] = []
    overtaken: list[Job] = []
    checkpoint = None
    with ExitStack() as cleanup:
        for job, reading, segments in _results(jobs, sources, bands, cleanup):
            done += _cost(job)
            if reading.failure:
                unread[job.path] = f"{job.source}: cannot read {job.path}: {reading.failure}"
            else:
                batch.append((job, reading, segments))
            if batch and (done == total or done - written > _BYTES_PER_COMMIT):
                if checkpoint:
                    checkpoint.join()
                with transaction(db), Writer(db, bands, more_to_come=done < total) as writer:
                    for job, reading, segments in batch:
                        if not writer.store(job, sources[job.source].version, reading, segments):
                            overtaken.append(job)
                batch, written = [], done
                if done < total:
                    checkpoint = Thread(target=_checkpoint, args=(db,))
                    checkpoint.start()
                    cleanup.callback(checkpoint.join)
            if scope.progress:
                scope.progress(done, total)
    return overtaken


def _with_recalled(db: sqlite3.Connection, jobs: list[Job], sources: Mapping[str, Source]) -> list[Job]:
    @cache
    def cursors(source: str, *paths: str) -> tuple[bytes, ...]:
        select = "SELECT cursor FROM cursors JOIN files ON id = file WHERE path = ? AND source = ?"
        stored = (os.fsencode(os.path.realpath(path)) for path in paths)
        return tuple(cursor for path in stored for (cursor,) in db.execute(select, (path, source)))

    return [
        job._replace(recalled=cursors(job.source, *recalls(job.path)))
        if (recalls := sources[job.source].recalls)
        else job
        for job in jobs
    ]


def _checkpoint(db: sqlite3.Connection) -> None:
    """Waits for the disk while the next logs are read."""
    with suppress(sqlite3.Error):
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _cost(job: Job) -> int:
    return job.size + _BYTES_PER_FILE


def _results(
    jobs: list[Job], sources: Mapping[str, Source], bands: Sequence[int], cleanup: ExitStack
) -> Iterator[Result]:
    jobs = sorted(jobs, key=_cost, reverse=True)  # The small ones even out the finish.
    jobs = [share for job in jobs for share in _shares(job, sources[job.source])]
    huge = [job for job in jobs if _is_spooled(job)]
    tasks = _tasks([job for job in jobs if not _is_spooled(job)])
    waiting = deque(range(len(tasks)))
    next_answer = _start_workers(tasks, waiting, sources, bands, cleanup) if len(jobs) > 1 else None
    divided: defaultdict[tuple[str, str], list[tuple[Reading, list[Packed]]]] = defaultdict(list)

    for job in huge:
        reading = Reading()
        yield job, reading, _spooled(read(job, sources[job.source], bands, reading), cleanup)
    for _ in tasks:
        number, answer = next_answer() if next_answer else (waiting.popleft(), None)
        results = _ANSWER.decode(answer) if answer else _read_all(tasks[number], sources, bands)
        for job, (reading, segments) in zip(tasks[number], results, strict=True):
            (shares := divided[job.source, job.path]).append((reading, segments))
            if len(shares) == job.share[1]:
                del divided[job.source, job.path]
                if len(shares) > 1:
                    reading, segments = joined(shares)
                yield job, reading, segments


def _shares(job: Job, source: Source) -> list[Job]:
    """Later reads of a database take only the parts that changed, which one process does quickly."""
    if job.stored_fingerprint is not None or not job.path.endswith(source.divisible):
        return [job]
    count = 1 + _workers_for(job.size)
    return [job._replace(share=(number, count)) for number in range(count)]


def _is_spooled(job: Job) -> bool:
    return job.size >= SPOOLED_FROM_BYTES and job.share[1] == 1


def _workers_for(backlog: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 0 if getattr(sys, "frozen", False) else min(cores - 1, _MOST_WORKERS, backlog // BYTES_PER_WORKER)


def _tasks(jobs: list[Job]) -> list[list[Job]]:
    tasks: list[list[Job]] = []
    room = 0
    for job in jobs:
        if room <= 0:
            tasks.append([])
            room = _BYTES_PER_TASK
        tasks[-1].append(job)
        room -= _cost(job)
    return tasks


def _read_all(
    jobs: list[Job], sources: Mapping[str, Source], bands: Sequence[int]
) -> list[tuple[Reading, list[Packed]]]:
    return [(reading := Reading(), list(read(job, sources[job.source], bands, reading))) for job in jobs]


def _spooled(segments: Iterator[Packed], cleanup: ExitStack) -> Iterator[Packed]:
    """Waits on disk for the transaction, so that memory does not grow with the size of one log."""
    import tempfile

    try:
        spool = cleanup.enter_context(tempfile.SpooledTemporaryFile(max_size=32 * 2**20))  # noqa: SIM115
        sizes = [spool.write(msgpack.encode(segment)) for segment in segments]
        spool.seek(0)
    except OSError as error:
        raise LedgerError(f"cannot write to {tempfile.gettempdir()}: {error.strerror}") from error
    return (msgpack.decode(spool.read(size), type=Packed) for size in sizes)


def _start_workers(
    tasks: list[list[Job]],
    waiting: deque[int],
    sources: Mapping[str, Source],
    bands: Sequence[int],
    cleanup: ExitStack,
) -> Callable[[], tuple[int, bytes | None]] | None:
    """Returns what gives the next task: with a worker's answer, or with None for this process to do it."""
    if not (count := _workers_for(sum(_cost(job) // job.share[1] for task in tasks for job in task))):
        return None
    import pickle
    from queue import SimpleQueue

    from tokenbook.ledger.workers import Worker

    answers: SimpleQueue[tuple[int, bytes | None]] = SimpleQueue()
    readers = {
        job.source: Source(job.source, (), (), sources[job.source].read) for task in tasks for job in task
    }
    with suppress(OSError, pickle.PicklingError, AttributeError):  # Then this process reads it all.
        setup = pickle.dumps((tasks, readers, bands))
        for _ in range(count):
            cleanup.callback(Worker(setup, waiting, lambda *answer: answers.put(answer)).stop)

    def next_answer() -> tuple[int, bytes | None]:
        with suppress(IndexError):
            if answers.empty():
                return waiting.popleft(), None
        return answers.get()

    return next_answer


def serve() -> None:
    """The main function of a worker."""
    from tokenbook.ledger.workers import answer_tasks

    def prepare(
        tasks: list[list[Job]], sources: dict[str, Source], bands: list[int]
    ) -> Callable[[int], bytes]:
        for source in sources.values():
            source.reader()  # If this fails here, the parent does the work.
        return lambda number: msgpack.encode(_read_all(tasks[number], sources, bands))

    answer_tasks(prepare)
