"""Leaves old logs for a second pass, so that a table of recent days need not wait for them."""

from collections.abc import Callable

from tokenbook.ledger.store.files import Job
from tokenbook.sources.discovery import last_written

WORTHWHILE_BYTES = 32 * 2**20  # Less is read in about the time that a second pass takes.


class Deferral:
    """`start` gives the Unix milliseconds at which the range begins, if it does."""

    def __init__(self, start: Callable[[], int | None]) -> None:
        self._start = start
        self.happened = False

    def urgent(self, jobs: list[Job]) -> list[Job]:
        """A log that was last written before the range seldom changes it, but it can: as a fork's parent."""
        if _effort(jobs) < WORTHWHILE_BYTES or (start := self._start()) is None:
            return jobs
        recent = [job for job in jobs if last_written(job.fingerprint) >= start * 10**6]
        if _effort(jobs) - _effort(recent) < WORTHWHILE_BYTES:
            return jobs
        self.happened = True
        return recent


def _effort(jobs: list[Job]) -> int:
    return sum(job.effort for job in jobs)
