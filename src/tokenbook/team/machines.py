"""Imports bundles, one at a time or from a shared folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from tokenbook.ledger import Scope
from tokenbook.ledger.errors import ImpossibleRecordError
from tokenbook.ledger.sharing.exchange import Exchange, opened
from tokenbook.ledger.sharing.own import Own, with_own
from tokenbook.team.bundles import ownership
from tokenbook.team.bundles.exporting import Exported, HoldsMoreError, export_if_changed
from tokenbook.team.bundles.header import SUFFIX, BundleError, Header, read_header
from tokenbook.usage.errors import TokenbookError

NAMESAKE = (
    "has this machine's name, but was written elsewhere. Give one of the two another --name. If this machine"
    " replaces that one, run `tokenbook machine import --mine` on the file, so that its usage is exported and"
    " pushed from here."
)
_FAULTS = (OSError, BundleError, ImpossibleRecordError)


class Imported(NamedTuple):
    path: str
    machine: str = ""
    events: int | None = None  # By how many the ledger's requests grew. None if the file was passed over.
    failure: str = ""
    is_own: bool = False
    is_namesake: bool = False  # Another machine's, which has this one's name.


def import_bundle(
    scope: Scope, exchange: Exchange, path: str, *, as_own: bool = False, unless_known: bool = False
) -> Imported:
    """A bad file changes nothing. This machine's own bundle comes back as its history."""
    notes = exchange.notes
    try:
        with _bundle(path) as (file, header):
            if as_own or ownership.is_own(notes, header, path):
                # Version 1 took a renamed machine's earlier bundle for another machine's.
                is_known = ownership.is_held(notes, header, path) and not exchange.counts(header.edition)
                events = None if unless_known and is_known else _take_back(scope, file, header)
                ownership.note_held(notes, header)
                if notes.recall("machine") is None:  # The name was lost with the ledger.
                    notes.choose_machine_name(header.machine)
                return Imported(path, header.machine, events, is_own=True)
            if unless_known and exchange.has(header.edition):
                return Imported(path, header.machine)
            from tokenbook.team.bundles.importing import logs_in

            is_namesake = header.machine == notes.machine_name()
            events = exchange.receive(header.edition, logs_in(file, header))
            return Imported(path, header.machine, events, is_namesake=is_namesake)
    except _FAULTS as error:
        cause = getattr(error, "strerror", error)
        return Imported(path, failure=f"Cannot import {path}: {cause}. Nothing in it was applied.")


def sync(scope: Scope, folder: str, machine: str | None = None) -> tuple[Exported, list[Imported]]:
    if not os.path.isdir(folder):  # Not made: it may be a mount that is down.
        raise TokenbookError(f"{folder} is not a folder. Make it, or mount it, first.")
    scope = scope._replace(everywhere=True)
    with opened(scope.ledger) as exchange:
        if machine is not None:
            exchange.notes.choose_machine_name(machine)
        taken = [
            import_bundle(scope, exchange, path, unless_known=True) for path in _own_in(folder, exchange)
        ]
        exchange.notes.choose_machine_name(None)
        exported = _export(scope, exchange, folder, taken)
        others = [path for path in _bundles_in(folder) if path not in {result.path for result in taken}]
        return exported, taken + [import_bundle(scope, exchange, path, unless_known=True) for path in others]


def _export(scope: Scope, exchange: Exchange, folder: str, taken: list[Imported]) -> Exported:
    """If the last bundle holds more than the ledger, that is taken back, or else left in its file."""

    def attempt() -> Exported:
        return with_own(scope, lambda own: export_if_changed(own, folder))

    try:
        return attempt()
    except HoldsMoreError as error:
        taken.append(import_bundle(scope, exchange, error.path))
    with suppress(HoldsMoreError):
        return attempt()
    exchange.notes.renew_ledger_id()
    return attempt()


def _take_back(scope: Scope, file: BinaryIO, header: Header) -> int:
    from tokenbook.team.bundles.importing import history_in

    def take(own: Own) -> int:
        file.seek(start)
        return own.exchange.recover(header.edition, history_in(own, file, header))

    start = file.tell()
    return with_own(scope._replace(everywhere=True), take)


def _own_in(folder: str, exchange: Exchange) -> list[str]:
    """The newest first, which leaves the others little to add."""
    found = []
    for path in _bundles_in(folder):
        with suppress(*_FAULTS), _bundle(path) as (_, header):
            if ownership.is_own(exchange.notes, header, path):
                found.append((header.exported, path))
    return [path for _, path in sorted(found, reverse=True)]


def _bundles_in(folder: str) -> list[str]:
    names = sorted(name for name in os.listdir(folder) if name.endswith(SUFFIX) and name[0] != ".")
    return [os.path.join(folder, name) for name in names]


@contextmanager
def _bundle(path: str) -> Iterator[tuple[BinaryIO, Header]]:
    if os.path.exists(path) and not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise BundleError("it is not a file")
    with open(path, "rb") as file:
        yield file, read_header(file)
