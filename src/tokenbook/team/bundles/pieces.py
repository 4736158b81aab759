"""This machine's segments as the pieces of a bundle."""

from collections.abc import Iterator
from functools import cache
from itertools import chain

from msgspec import Raw, msgpack

from tokenbook.ledger.store.segments import describe, load_activity, load_sightings
from tokenbook.team.bundles.body import Piece, Records
from tokenbook.team.own import Own, log_name
from tokenbook.usage.records import Message, Origin, Sighting, ToolCall


def own_pieces(own: Own, ledger: str) -> Iterator[Piece]:
    db, text = own.view.db, own.portable.text

    @cache
    def portable(origin: Origin) -> Origin:
        project, repository = own.portable.place(origin.directory, origin.repository)
        return Origin(text(origin.session), project, text(origin.branch), text(origin.subagent), repository)

    segments = [segment for id, segment in describe(db, "NOT damaged").items() if id not in own.hidden]
    for segment in sorted(segments, key=lambda segment: (segment.file, segment.id)):
        sightings, activity = load_sightings(db, segment.id), load_activity(db, segment.id)
        logged = sent = Origin()
        for record in chain[Sighting | ToolCall | Message](sightings, activity.calls, activity.messages):
            if record.origin != logged:
                logged, sent = record.origin, portable(record.origin)
            record.origin, record.model = sent, text(record.model)
        records = Records(sightings, activity.calls, activity.results, activity.messages, activity.quotas)
        log = log_name(ledger, segment.source, segment.path)
        yield Piece(segment.source, log, segment.parser, bool(segment.retired), Raw(msgpack.encode(records)))
