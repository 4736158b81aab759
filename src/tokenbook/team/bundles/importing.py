"""Stores another machine's bundle. The result depends on which bundles were imported, not on their order."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import BinaryIO

from tokenbook.ledger.store.delivery import Delivery, Part
from tokenbook.team.bundles.body import Piece, read_pieces
from tokenbook.team.bundles.header import Header
from tokenbook.usage.records import Record


def logs_in(file: BinaryIO, header: Header) -> Iterator[Delivery]:
    """A log that the bundle lacks stays: its sender may have lost it."""
    logs = groupby(read_pieces(file, header), attrgetter("source", "log", "account", "departed"))
    for (source, log, account, departed), pieces in logs:
        parts = (Part(piece.name, _records(piece), piece.parser, piece.retired) for piece in pieces)
        yield Delivery(
            source, log, parts, header.machine, edition=header.exported, account=account, departed=departed
        )


def _records(piece: Piece) -> Iterator[Record]:
    """A generator, so that a piece which the ledger holds already is never decoded."""
    yield from piece.decoded()
