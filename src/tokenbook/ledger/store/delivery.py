"""The one way in for records that come from no log on this disk."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tokenbook.ledger.store.files import GIVEN, IMPORTED
from tokenbook.ledger.store.segments import Packed, pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.sources.log import WHOLE
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.records import Record


class Part(NamedTuple):
    """Its name stands for its records, so a part is stored once. WHOLE is added to what is there."""

    name: str
    records: Iterable[Record] = ()  # Taken only if the ledger lacks the part.
    parser: int = 1
    retired: bool = False
    packed: Sequence[Packed] = ()  # In place of `records`, to spend less time under the write lock.


class Delivery(NamedTuple):
    """What the ledger keeps as one log."""

    source: str
    name: str
    parts: Iterable[Part]
    machine: str = ""
    found: str = GIVEN
    # When the log held just these parts. The latest edition retires all others, whenever it arrives.
    edition: int | None = None
    account: str = DEFAULT_ACCOUNT
    place: str = ""  # The folder on this machine that it belongs to.
    departed: bool = False  # Its sender holds it only as history.
    is_unfinished: bool = False  # More parts follow, in a delivery that names these again.


def stored_parts(db: sqlite3.Connection, log: Delivery) -> set[tuple[str, bool]]:
    """The name of each, and whether it is retired."""
    rows = db.execute(
        "SELECT part, retired FROM segments JOIN files ON files.id = file"
        " WHERE path = ? AND source = ? AND machine = ? AND NOT damaged AND part != ?",
        (os.fsencode(log.name), log.source, log.machine, WHOLE),
    )
    return {(part, bool(retired)) for part, retired in rows}


def deliver(writer: Writer, delivery: Delivery) -> list[Record]:
    """Returns the records that it refused, for an impossible time or counter."""
    db, (source, name, parts, machine, found, edition, account, place, departed, _) = writer.db, delivery
    select = "SELECT id, fingerprint, account FROM files WHERE path = ? AND source = ? AND machine = ?"
    file, latest, filed = db.execute(select, (os.fsencode(name), source, machine)).fetchone() or [None] * 3
    file = file or writer.add_file(source, name, found, machine=machine)
    is_newest = edition is None or edition >= int(latest or 0)
    if is_newest:
        # Another program's log is given its folder by `folders.adopt`.
        facts = departed, None if found == IMPORTED else os.fsencode(place), file
        db.execute("UPDATE files SET departed = ?, place = ? WHERE id = ?", facts)
        if account != filed:
            writer.move_to_account([file], account)

    select = "SELECT id, part, retired, parser, damaged FROM segments WHERE file = ?"
    rows = db.execute(select, (file,)).fetchall()
    held = stored_parts(db, delivery)
    live = {part: parser for _, part, retired, parser, _ in rows if not retired}
    parser_held, parser_given, kept, refused = max(live.values(), default=0), 0, set(), []
    for part in parts:
        retired = part.retired or not is_newest
        if not retired:
            kept.add(part.name)
            parser_given = max(parser_given, part.parser)
        is_misread = not (is_newest or part.retired) and part.parser < parser_held
        if is_misread or (part.name, retired) in held or (part.name, False) in held:
            continue
        packing = pack(part.name, part.records, writer.bands)
        if part.name == WHOLE:
            writer.revise(file, part.parser, part.packed or packing.segments, kept=[WHOLE, *live])
        else:
            held.add((part.name, retired))
            writer.remove([id for id, stored, *_, damaged in rows if damaged and stored == part.name])
            writer.add(file, part.parser, part.packed or packing.segments, retired=retired)
        refused += packing.refused

    if edition is not None and is_newest and not delivery.is_unfinished:
        if not kept.issuperset(live):
            # As for a log on this disk: what it no longer holds is retired, unless a newer parser read it.
            misread = {part for part, parser in live.items() if parser < parser_given and part not in kept}
            writer.revise(file, parser_given, (), kept=kept, replaced=misread)
        db.execute("UPDATE files SET fingerprint = ? WHERE id = ?", (str(edition), file))
    return refused
