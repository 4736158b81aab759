"""Reads one log into packed segments. Needs no database, so any process can do it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter

from msgspec import DecodeError, msgpack

from tokenbook.ledger.store.files import Job
from tokenbook.ledger.store.flaws import Flaw, added
from tokenbook.ledger.store.segments import Findings, Packed, pack
from tokenbook.sources.jsonl import OUT_OF_RANGE
from tokenbook.sources.log import WHOLE, Cursor, Log
from tokenbook.sources.source import Source
from tokenbook.usage.records import Record


def read(job: Job, source: Source, bands: Sequence[int], findings: Findings) -> Iterator[Packed]:
    """Fills in `findings` at the end. After a failure, the segments yielded must be dropped."""
    version, *files = job.fingerprint.split()
    stored_version, *stored_files = job.stored_fingerprint.split() if job.stored_fingerprint else [version]
    last = _decode_cursor(job.cursor)
    log = Log(job.path, last, resume=version == stored_version, recalled=job.recalled, share=job.share)
    if _sidecars(files) != _sidecars(stored_files):
        log.start_over()
    try:
        for part, records in _parts(log, source.reader()(log)):
            packing = pack(part, records, bands)
            yield from packing.segments
            for _ in packing.refused:
                log.reject(OUT_OF_RANGE)
        findings.cursor = msgpack.encode(log.cursor())
    except Exception as error:  # One log, or one third party's reader, must not stop the run.
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error) or repr(error)
        findings.failure = cause.encode(errors="replace").decode()
        return
    findings.kept = log.kept
    findings.flaws = {reason: Flaw(n, log.first_lines.get(reason, 0)) for reason, n in log.rejected.items()}
    findings.flaws |= {what: Flaw(n, passing=True) for what, n in log.lacking.items()}
    findings.replaced = (log.intact | {WHOLE} if files == stored_files else log.intact) - log.kept


def joined(shares: Sequence[tuple[Findings, list[Packed]]]) -> tuple[Findings, list[Packed]]:
    """Of a log's first read, by several processes. Each part is whole, and as its stamp says."""
    cursor, flaws = _decode_cursor(shares[0][0].cursor), dict[str, Flaw]()
    memory: defaultdict[str, dict[str, object]] = defaultdict(dict)
    for share, _ in shares:
        if share.failure:
            return share, []
        own = _decode_cursor(share.cursor)
        cursor.stamps |= own.stamps
        flaws = added(flaws, share.flaws)
        for name, by_part in msgpack.decode(own.memory).items():
            memory[name] |= by_part
    cursor.memory = msgpack.encode(memory)
    segments = sorted((segment for _, some in shares for segment in some), key=attrgetter("part"))
    return Findings(flaws=flaws, cursor=msgpack.encode(cursor)), segments


def _sidecars(stamps: list[str]) -> list[str]:
    """Without the checksum of the logs below: the reader decides what a change in those means."""
    return [stamp for stamp in stamps[1:] if not stamp.isdecimal()]


def _decode_cursor(stored: bytes | None) -> Cursor:
    try:
        return msgpack.decode(stored, type=Cursor) if stored else Cursor()
    except (DecodeError, TypeError):
        return Cursor()


def _parts(log: Log, records: Iterable[Record]) -> Iterable[tuple[str, Iterable[Record]]]:
    records = iter(records)
    if (first := next(records, None)) is None:
        return ()
    records = chain([first], records)
    return [(WHOLE, records)] if log.part == WHOLE else groupby(records, lambda _: log.part)
