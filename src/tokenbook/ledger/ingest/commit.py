"""Takes what is read from changed logs, and writes it in batches."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache

from tokenbook.ledger.ingest.pool import Result, results
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store.database import lacks_bands, stored_bands, transaction
from tokenbook.ledger.store.files import Job
from tokenbook.ledger.store.rebuild_sums import add_bands
from tokenbook.ledger.store.writer import Writer
from tokenbook.sources.source import Source

_BYTES_PER_COMMIT = 128 * 2**20
_MOST_BYTES_PER_COMMIT = 1024 * 2**20
_COMMITS = 12  # Each writes most of the key index again, so a larger backlog takes larger batches.


def ingest(db: sqlite3.Connection, scope: Scope, jobs: list[Job], unread: dict[str, str]) -> list[Job]:
    """Adds the logs that fail to `unread`. Returns the jobs that another run wrote first."""
    bands = add_bands(db, scope.bands) if lacks_bands(db, scope.bands) else stored_bands(db)
    sources = {source.name: source for source in scope.sources}
    jobs = _with_recalled(db, jobs, sources)
    total, done, written = sum(job.effort for job in jobs), 0, 0
    batch_size = min(max(_BYTES_PER_COMMIT, total // _COMMITS), _MOST_BYTES_PER_COMMIT)
    batch: list[Result] = []
    overtaken: list[Job] = []
    checkpoint = None
    with ExitStack() as cleanup:
        for job, findings, segments in results(jobs, sources, bands, cleanup):
            done += job.effort
            if findings.failure:
                unread[job.path] = f"{job.source}: cannot read {job.path}: {findings.failure}"
            else:
                batch.append((job, findings, segments))
            if batch and (done == total or done - written > batch_size):
                if checkpoint:
                    checkpoint.join()
                with transaction(db), Writer(db, bands, more_to_come=done < total) as writer:
                    for job, findings, segments in batch:
                        if not writer.store(job, sources[job.source].version, findings, segments):
                            overtaken.append(job)
                batch, written = [], done
                if done < total:
                    from threading import Thread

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
