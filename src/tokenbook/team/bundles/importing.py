"""A bundle as logs for the ledger. The result depends on which bundles were imported, not on their order."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import BinaryIO

from tokenbook.ledger.changing import RECOVERED_FROM
from tokenbook.ledger.sharing.own import Own, digest
from tokenbook.ledger.store.delivery import Delivery, Part
from tokenbook.ledger.store.files import RECOVERED
from tokenbook.team.bundles.body import Piece, checked_pieces
from tokenbook.team.bundles.header import Header
from tokenbook.usage.records import Record


def logs_in(file: BinaryIO, header: Header) -> Iterator[Delivery]:
    """A log that the bundle lacks stays: its sender may have lost it."""
    logs = groupby(checked_pieces(file, header), attrgetter("source", "log", "account", "departed"))
    for (source, log, account, departed), pieces in logs:
        parts = (Part(piece.name, _records(piece), piece.parser, piece.retired) for piece in pieces)
        yield Delivery(
            source, log, parts, header.machine, edition=header.exported, account=account, departed=departed
        )


def history_in(own: Own, file: BinaryIO, header: Header) -> Iterator[Delivery]:
    """What this machine lacks of its own bundle. Being retired, it yields to a log on this disk."""
    for piece, records in missing_from(own, header, checked_pieces(file, header)):
        # One name for all of a bundle, by which it can be taken out again.
        name = f"{RECOVERED_FROM}{digest(*header)}:{piece.log}"
        part = Part(digest(piece.name, len(records)), records, piece.parser, retired=True)
        yield Delivery(piece.source, name, [part], found=RECOVERED, account=piece.account)


def missing_from(own: Own, header: Header, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, list[Record]]]:
    """What a newer parser has read again is not missing: it was misread."""
    parsers = own.parsers(header.ledger)
    for piece in pieces:
        is_misread = not piece.retired and parsers.get(piece.log, 0) > piece.parser
        if not is_misread and (records := own.missing(piece.decoded(), piece.parser)):
            yield piece, records


def _records(piece: Piece) -> Iterator[Record]:
    """A generator, so that a piece which the ledger holds already is never decoded."""
    yield from piece.decoded()
