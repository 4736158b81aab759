"""This machine's segments as the pieces of a bundle."""

from collections.abc import Iterator
from itertools import chain

from msgspec import Raw, msgpack

from tokenbook.ledger.sharing.own import Own, log_name
from tokenbook.team.bundles.body import Piece, Records
from tokenbook.team.portable import Portable
from tokenbook.usage.records import Message, Origin, Sighting, ToolCall


def own_pieces(own: Own, ledger: str) -> Iterator[Piece]:
    portable = Portable(own.projects)
    for segment, sightings, activity in own.segments():
        logged = sent = Origin()
        for record in chain[Sighting | ToolCall | Message](sightings, activity.calls, activity.messages):
            if record.origin != logged:
                logged, sent = record.origin, portable.origin(record.origin)
            record.origin, record.model = sent, portable.text(record.model)
        records = Records(sightings, activity.calls, activity.results, activity.messages, activity.quotas)
        log = log_name(ledger, segment.source, segment.path)
        packed, account = Raw(msgpack.encode(records)), portable.text(segment.account)
        yield Piece(
            segment.source,
            log,
            segment.parser,
            bool(segment.retired),
            packed,
            account,
            segment.file in own.departed,
        )
