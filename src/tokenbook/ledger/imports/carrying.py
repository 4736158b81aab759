"""A report as records with no tokens, by which it is in bundles. A push sends no record's id.

What a report added is not enough to recover: logs of its days that turn up later would count beside that.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, time
from typing import Any

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from tokenbook.ledger.imports.covering import SESSION
from tokenbook.ledger.imports.state import CCUSAGE
from tokenbook.sources.exports.ccusage import Series
from tokenbook.usage.records import Origin, Sighting, identity
from tokenbook.usage.zstd import zstd

Content = Sequence[Series] | Sequence[Sighting]

_SESSION = f"{SESSION}report-"  # And the file's id.


def encoded(content: Content) -> str:
    return base64.b64encode(zstd.compress(msgpack.encode(content))).decode()


def decoded(kind: str, text: str | None) -> list[Any] | None:
    """None if it is lost or damaged."""
    type: Any = list[Series] if kind == CCUSAGE else list[Sighting]
    try:
        return list(msgpack.decode(zstd.decompress(base64.b64decode(text or "")), type=type))
    except (ValueError, DecodeError, zstd.ZstdError):
        return None


def carriers(id: str, report: Sequence[Series]) -> Iterator[tuple[str, Sighting]]:
    """One for each source, so that a bundle which leaves out a source holds none of its lines."""
    for source in {line.source for one in report for lines in one.periods.values() for line in lines}:
        at = datetime.combine(min(day for one in report for day in one.periods), time(12), UTC)
        part = encoded([_lines_of(source, one) for one in report])
        yield (
            source,
            Sighting(identity(_SESSION, id, source), at, Origin(_SESSION + id), "", id=part, revision=1),
        )


def _lines_of(source: str, series: Series) -> Series:
    periods = {
        day: own for day, lines in series.periods.items() if (own := [x for x in lines if x.source == source])
    }
    return replace(series, periods=periods)


def report_id(record: Sighting) -> str | None:
    """Of the file that it carries, or carried until that was undone."""
    session = record.origin.session
    return session.removeprefix(_SESSION) if session.startswith(_SESSION) else None


def carried(records: Iterable[Sighting]) -> list[Series]:
    """The report of one file's carriers, which is empty if it was undone."""
    report: dict[int, Series] = {}
    for record in records:
        for place, part in enumerate(decoded(CCUSAGE, record.id) or ()):
            series = report.setdefault(place, replace(part, periods={}))
            for day, lines in part.periods.items():
                series.periods.setdefault(day, []).extend(lines)
    return [series for series in report.values() if series.periods]
