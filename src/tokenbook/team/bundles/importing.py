"""Stores another machine's bundle. The result depends on which bundles were imported, not on their order."""

import sqlite3
from collections.abc import Iterable
from itertools import groupby

from tokenbook.ledger.store.files import GIVEN
from tokenbook.ledger.store.segments import pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.team.bundles.body import Piece
from tokenbook.team.bundles.header import BundleError, Header


def store_pieces(db: sqlite3.Connection, header: Header, pieces: Iterable[Piece]) -> None:
    """Inside a write transaction. A log that the bundle lacks stays: its sender may have lost it."""
    with Writer(db) as writer:
        for (source, log), own in groupby(pieces, lambda piece: (piece.source, piece.log)):
            # The fingerprint of another machine's log is the time of the newest bundle that held it.
            select = "SELECT id, fingerprint FROM files WHERE path = ? AND source = ? AND machine = ?"
            known = db.execute(select, (log.encode(), source, header.machine)).fetchone()
            file = known[0] if known else writer.add_file(source, log, GIVEN, machine=header.machine)
            is_newest = not known or header.exported >= int(known[1] or 0)
            _store_log(db, writer, file, own, is_newest)
            if is_newest:
                db.execute("UPDATE files SET fingerprint = ? WHERE id = ?", (str(header.exported), file))


def _store_log(
    db: sqlite3.Connection, writer: Writer, file: int, pieces: Iterable[Piece], is_newest: bool
) -> None:
    """As for a log on this disk: what it no longer holds is retired, unless a newer parser has read it."""
    rows = db.execute(
        "SELECT id, part, retired, parser, damaged FROM segments WHERE file = ?", (file,)
    ).fetchall()
    held = {(part, bool(retired)) for _, part, retired, _, damaged in rows if not damaged}
    live = {part: parser for _, part, retired, parser, _ in rows if not retired}
    parser_held, parser_given, kept = max(live.values(), default=0), 0, set()
    for piece in pieces:
        name, retired = piece.name, piece.retired or not is_newest
        if not retired:
            kept.add(name)
            parser_given = max(parser_given, piece.parser)
        is_misread = not (is_newest or piece.retired) and piece.parser < parser_held
        if is_misread or (name, retired) in held or (name, False) in held:
            continue
        held.add((name, retired))
        writer.remove([id for id, part, *_, damaged in rows if damaged and part == name])
        packing = pack(name, piece.decoded(), writer.bands)
        writer.add(file, piece.parser, packing.segments, retired=retired)
        if packing.refused:
            raise BundleError("it holds an impossible record (a time before 2000 or after 2200)")
    if is_newest and not kept.issuperset(live):
        misread = {part for part, parser in live.items() if parser < parser_given and part not in kept}
        writer.revise(file, parser_given, (), kept=kept, replaced=misread)
