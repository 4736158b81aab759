"""Stores another machine's bundle. The result depends on which bundles were imported, not on their order."""

from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO

from tokenbook.ledger.store.delivery import Delivery, Part
from tokenbook.team.bundles.body import Piece, read_pieces
from tokenbook.team.bundles.header import Header
from tokenbook.usage.records import Record


def logs_in(file: BinaryIO, header: Header) -> Iterator[Delivery]:
    """A log that the bundle lacks stays: its sender may have lost it."""
    for (source, log), pieces in groupby(read_pieces(file, header), lambda piece: (piece.source, piece.log)):
        parts = (Part(piece.name, _records(piece), piece.parser, piece.retired) for piece in pieces)
        yield Delivery(source, log, parts, header.machine, edition=header.exported)


def _records(piece: Piece) -> Iterator[Record]:
    """A generator, so that a piece which the ledger holds already is never decoded."""
    yield from piece.decoded()
