"""Reads a backlog of logs on every core."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress

from msgspec import msgpack

from tokenbook.ledger.errors import LedgerError
from tokenbook.ledger.ingest.read_log import joined, read
from tokenbook.ledger.store.files import Job
from tokenbook.ledger.store.segments import Findings, Packed
from tokenbook.sources.source import Source

BYTES_PER_WORKER = 48 * 2**20  # A worker takes about as long to start as this takes to read.
_MOST_WORKERS = 7  # Beyond this the one writer cannot keep up.
_BYTES_PER_TASK = 2 * 2**20
SPOOLED_FROM_BYTES = 512 * 2**20

Result = tuple[Job, Findings, Iterable[Packed]]

_ANSWER = msgpack.Decoder(list[tuple[Findings, list[Packed]]])


def results(
    jobs: list[Job], sources: Mapping[str, Source], bands: Sequence[int], cleanup: ExitStack
) -> Iterator[Result]:
    """Each job with what was read, in any order. `cleanup` stops the workers."""
    jobs = sorted(jobs, key=lambda job: job.effort, reverse=True)  # The small ones even out the finish.
    jobs = [share for job in jobs for share in _shares(job, sources[job.source])]
    huge = [job for job in jobs if _is_spooled(job)]
    tasks = _tasks([job for job in jobs if not _is_spooled(job)])
    waiting = deque(range(len(tasks)))
    next_answer = _start_workers(tasks, waiting, sources, bands, cleanup) if len(jobs) > 1 else None
    divided: defaultdict[tuple[str, str], list[tuple[Findings, list[Packed]]]] = defaultdict(list)

    for job in huge:
        findings = Findings()
        yield job, findings, _spooled(read(job, sources[job.source], bands, findings), cleanup)
    for _ in tasks:
        number, answer = next_answer() if next_answer else (waiting.popleft(), None)
        results = _ANSWER.decode(answer) if answer else _read_all(tasks[number], sources, bands)
        for job, (findings, segments) in zip(tasks[number], results, strict=True):
            (shares := divided[job.source, job.path]).append((findings, segments))
            if len(shares) == job.share[1]:
                del divided[job.source, job.path]
                if len(shares) > 1:
                    findings, segments = joined(shares)
                yield job, findings, segments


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
        room -= job.effort
    return tasks


def _read_all(
    jobs: list[Job], sources: Mapping[str, Source], bands: Sequence[int]
) -> list[tuple[Findings, list[Packed]]]:
    return [(findings := Findings(), list(read(job, sources[job.source], bands, findings))) for job in jobs]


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
    if not (count := _workers_for(sum(job.effort // job.share[1] for task in tasks for job in task))):
        return None
    import pickle
    from queue import SimpleQueue

    from tokenbook.ledger.ingest.worker import Worker

    answers: SimpleQueue[tuple[int, bytes | None]] = SimpleQueue()
    readers = {
        job.source: Source(job.source, (), (), sources[job.source].read) for task in tasks for job in task
    }
    with suppress(OSError, pickle.PicklingError, AttributeError):  # Then this process reads it all.
        setup = pickle.dumps((tasks, readers, bands))
        for _ in range(count):
            cleanup.callback(Worker(serve, setup, waiting, lambda *answer: answers.put(answer)).stop)

    def next_answer() -> tuple[int, bytes | None]:
        with suppress(IndexError):
            if answers.empty():
                return waiting.popleft(), None
        return answers.get()

    return next_answer


def serve() -> None:
    """The main function of a worker."""
    from tokenbook.ledger.ingest.worker import answer_tasks

    def prepare(
        tasks: list[list[Job]], sources: dict[str, Source], bands: list[int]
    ) -> Callable[[int], bytes]:
        for source in sources.values():
            source.reader()  # If this fails here, the parent does the work.
        return lambda number: msgpack.encode(_read_all(tasks[number], sources, bands))

    answer_tasks(prepare)
