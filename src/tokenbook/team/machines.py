"""Imports other machines' bundles, one at a time or from a shared folder."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from tokenbook.ledger import Scope
from tokenbook.ledger.errors import ImpossibleRecordError
from tokenbook.ledger.sharing.exchange import Edition, Exchange, opened
from tokenbook.ledger.sharing.own import with_own
from tokenbook.team.bundles.exporting import Exported, export_if_changed
from tokenbook.team.bundles.header import SUFFIX, BundleError, Header, read_header
from tokenbook.usage.errors import TokenbookError

if TYPE_CHECKING:
    from tokenbook.ledger.store.delivery import Delivery


class Imported(NamedTuple):
    path: str
    machine: str = ""
    events: int | None = None  # By how many the ledger's requests grew. None if the file was passed over.
    failure: str = ""
    is_own: bool = False


def import_bundle(exchange: Exchange, path: str, *, unless_known: bool = False) -> Imported:
    """All of it or nothing."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # Opening a pipe would wait for ever.
            raise BundleError("it is not a file")
        with open(path, "rb") as file:
            header = read_header(file)
            edition, notes = Edition(*header[:3]), exchange.notes
            is_own = (header.machine, header.ledger) == (notes.machine_name(), notes.recall("ledger"))
            if unless_known and (is_own or exchange.has(edition)):
                return Imported(path, header.machine, is_own=is_own)
            logs = _checked_logs(file, header)
            return Imported(
                path, header.machine, None if is_own else exchange.receive(edition, logs), is_own=is_own
            )
    except (OSError, BundleError, ImpossibleRecordError) as error:
        cause = getattr(error, "strerror", error)
        return Imported(path, failure=f"Cannot import {path}: {cause}. Nothing in it was applied.")


def sync(scope: Scope, folder: str, machine: str | None = None) -> tuple[Exported, list[Imported]]:
    if not os.path.isdir(folder):  # Not made: it may be a mount that is down.
        raise TokenbookError(f"{folder} is not a folder. Make it, or mount it, first.")

    exported = with_own(scope._replace(everywhere=True), lambda own: export_if_changed(own, folder, machine))
    names = sorted(name for name in os.listdir(folder) if name.endswith(SUFFIX) and name[0] != ".")
    with opened(scope.ledger) as exchange:
        return exported, [
            import_bundle(exchange, os.path.join(folder, name), unless_known=True) for name in names
        ]


def _checked_logs(file: BinaryIO, header: Header) -> "Iterator[Delivery]":
    """Checked before the ledger is locked, since a folder that is still syncing holds a cut file."""
    from tokenbook.team.bundles.body import read_pieces
    from tokenbook.team.bundles.importing import logs_in

    start = file.tell()
    for _ in read_pieces(file, header):
        pass
    file.seek(start)
    return logs_in(file, header)
