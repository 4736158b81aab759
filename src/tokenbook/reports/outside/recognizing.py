"""What a file to import is, by its content."""

import io
import os
from collections.abc import Collection
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from tokenbook.ledger.imports.carrying import Content
from tokenbook.ledger.imports.state import CCUSAGE, CURSOR
from tokenbook.ledger.sharing.own import digest
from tokenbook.ledger.upkeep.merge import backup_id, is_backup
from tokenbook.reports.engine.dates import Span, Zone, month_end
from tokenbook.sources.exports import bills, ccusage, cursor
from tokenbook.sources.exports.table import MAX_BYTES, ExportError, read_table, text_of
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.team.bundles.header import MAGIC, BundleError, read_header

BACKUP, BUNDLE = "backup", "bundle"
_EXPECTED = "a saved ccusage report, Cursor's usage export, or a backup or bundle of tokenbook"
_START = 2**14


class Given(NamedTuple):
    path: str
    kind: str
    id: str
    title: str
    content: Content | None = None  # Of a report or an export.
    tokens: int = 0
    note: str = ""


def recognize(
    path: str, sources: Collection[str], zone: Zone | None = None, agent: str | None = None
) -> Given:
    """`zone` and `agent` are those of a ccusage report, which states neither."""
    try:
        with open(path, "rb") as file:
            start = file.read(_START)
            if is_backup(start) and os.path.isfile(path):
                return Given(path, BACKUP, backup_id(path), "a backup")
            if start.startswith(MAGIC):
                header = read_header(io.BytesIO(start))
                return Given(path, BUNDLE, digest(*header), f"a bundle of {header.machine}")
            text = text_of(path, start + file.read(MAX_BYTES))
    except (OSError, BundleError) as error:
        raise ExportError(f"Cannot import {path}: {getattr(error, 'strerror', error)}.") from None
    if ccusage.start_of_json(text) is not None:
        id = digest(json.encode(ccusage.read_report(path, text, sources)))
        return _report(path, id, ccusage.read_report(path, text, sources, agent), zone)
    layout, rows = read_table(path, text, [cursor.LAYOUT, *bills.LAYOUTS], _EXPECTED)
    if layout != cursor.LAYOUT:
        raise ExportError(f"{path} is {layout.title}. Compare it with the ledger: tokenbook reconcile FILE")
    turns = cursor.turns(path, rows)
    title = _dated(layout.title, [turn.at.date().isoformat() for turn in turns])
    return Given(path, CURSOR, digest(json.encode(turns)), title, turns, sum(turn.total for turn in turns))


def bill_in(path: str, sources: Collection[str]) -> bills.Bill:
    try:
        return bills.read_bill(path)
    except ExportError as error:
        if not os.path.isfile(path):  # A pipe cannot be read again.
            raise
        try:
            title = recognize(path, sources).title
        except ExportError:
            raise error from None
    raise ExportError(f"{path} is {title}, and no bill. Add it to the ledger: tokenbook import FILE")


def _report(path: str, id: str, report: list[ccusage.Series], zone: Zone | None) -> Given:
    units = " and ".join(sorted({"monthly" if one.monthly else "daily" for one in report})) or "empty"
    periods = [day.isoformat()[: 7 if one.monthly else 10] for one in report for day in one.periods]
    models = {line.model for one in report for lines in one.periods.values() for line in lines}
    return Given(
        path,
        CCUSAGE,
        id,
        _dated(f"ccusage's {units} report", periods),
        [_in_zone(one, zone) for one in report] if zone else report,
        # Daily and monthly sections hold the same usage.
        max(sum(one.total for one in report if one.monthly == monthly) for monthly in (False, True)),
        "Some rows do not divide their tokens among models, so those have no price."
        * (UNKNOWN_MODEL in models),
    )


def _in_zone(series: ccusage.Series, zone: Zone) -> ccusage.Series:
    spans = {day: zone.bounds(Span(day, month_end(day) if series.monthly else day)) for day in series.periods}
    return replace(series, bounds={day: (start or 0, end or 0) for day, (start, end) in spans.items()})


def _dated(title: str, periods: list[str]) -> str:
    return f"{title}, {' to '.join(sorted({min(periods), max(periods)}))}" if periods else title
