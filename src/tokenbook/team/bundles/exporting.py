"""Writes this machine's bundle, and never over one that holds more."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tokenbook.ledger import Scope
from tokenbook.ledger.sharing.own import Own, with_own
from tokenbook.ledger.store.notes import PRUNED
from tokenbook.team.bundles import ownership
from tokenbook.team.bundles.header import MAGIC, SUFFIX, BundleError, Header, NewerBundleError, read_header
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.spelling import plural


class HoldsMoreError(TokenbookError):
    def __init__(self, path: str, why: str) -> None:
        super().__init__(f"{path} has not been replaced: {why}.")
        self.path = path


class Exported(NamedTuple):
    path: str
    machine: str
    size: int
    written: bool
    incomplete: Sequence[str]
    remarks: Sequence[str] = ()


def export(scope: Scope, path: str, machine: str | None = None) -> Exported:
    def run(own: Own) -> Exported:
        if os.path.lexists(path) and not _may_replace(path):
            raise TokenbookError(f"{path} exists and is not a bundle. It has not been changed.")
        own.exchange.notes.choose_machine_name(machine)
        return _write(own, path, _header(own))

    return with_own(scope, run)


def export_if_changed(own: Own, folder: str) -> Exported:
    """Also once a day, so that the others see that this machine is alive."""
    header, notes = _header(own), own.exchange.notes
    # Two machines of one name, or a ledger and the one that replaces it, must not share a file.
    path = os.path.join(folder, f"{header.machine}-{header.ledger[:8]}{SUFFIX}")
    if last := _earlier(path):
        size = os.path.getsize(path)
        if not ownership.is_held(notes, last, path):  # A copy of this ledger goes on writing there.
            notes.renew_ledger_id()
            return export_if_changed(own, folder)
        is_same = last._replace(exported=header.exported) == header
        if is_same and ownership.was_written(notes, path, size) and header.exported - last.exported < DAY_MS:
            return Exported(path, header.machine, size, False, own.incomplete)
    exported = _write(own, path, header)
    ownership.note_written(notes, path, exported.size)
    return exported


def _header(own: Own) -> Header:
    notes = own.exchange.notes
    exported = max(times.now(), int(notes.recall("exported") or 0) + 1)
    return Header(notes.machine_name(), notes.ledger_id(), exported, own.stamp(), notes.seat(), own.lacks())


def _may_replace(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return MAGIC.startswith(file.read(len(MAGIC)))


def _earlier(path: str) -> Header | None:
    """None if nothing there could be imported."""
    try:
        with open(path, "rb") as file:
            return read_header(file)
    except (NewerBundleError, PermissionError) as error:
        raise HoldsMoreError(path, str(getattr(error, "strerror", error))) from None
    except (OSError, BundleError):
        return None


def _write(own: Own, path: str, header: Header) -> Exported:
    from tokenbook.team.bundles.body import Piece, write_bundle
    from tokenbook.team.bundles.pieces import own_pieces
    from tokenbook.usage.whole_file import whole_file

    def pieces() -> Iterator[Piece]:
        for piece in own_pieces(own, header.ledger):
            written.add(piece.name)
            yield piece

    notes, written = own.exchange.notes, set[str]()
    notes.remember("exported", str(header.exported))
    ownership.note_held(notes, header)
    try:
        with whole_file(path) as file:
            write_bundle(file, header, pieces())
            size = file.tell()
            if lost := _only_in(path, own, written):
                raise HoldsMoreError(
                    path,
                    f"it holds {plural(lost, 'request')} that this export lacks. Name another file, or if"
                    " the bundle is this machine's, take it back first with `tokenbook machine import`",
                )
    except (OSError, BundleError) as error:
        raise TokenbookError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from None
    return Exported(path, header.machine, size, True, own.incomplete, own.remarks)


def _only_in(path: str, own: Own, written: Collection[str]) -> int:
    """How many requests would go with the bundle at `path`, other than those that the user pruned."""
    from tokenbook.team.bundles.body import read_pieces
    from tokenbook.team.bundles.importing import missing_from
    from tokenbook.usage.records import Sighting

    notes, lost = own.exchange.notes, set[int]()
    if not (last := _earlier(path)):
        return 0
    with open(path, "rb") as file, suppress(BundleError):  # What follows damage is lost already.
        pieces = (piece for piece in read_pieces(file, read_header(file)) if piece.name not in written)
        for _, records in missing_from(own, last, pieces):
            lost.update(record.key for record in records if isinstance(record, Sighting))
    if ownership.is_held(notes, last, path) and int(notes.recall(PRUNED) or 0) >= last.exported:
        lost.difference_update(own.lacking(json.dumps(list(lost)).encode()))
    return len(lost)
