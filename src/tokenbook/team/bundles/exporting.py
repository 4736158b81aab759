"""Writes this machine's bundle."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from tokenbook.ledger import Scope
from tokenbook.ledger.sharing.own import Own, digest, with_own
from tokenbook.team.bundles.header import MAGIC, SUFFIX, BundleError, Header, read_header
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.query import DAY_MS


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
        return _write(own, path, _header(own, machine))

    return with_own(scope, run)


def export_if_changed(own: Own, folder: str, machine: str | None) -> Exported:
    """Also once a day, so that the others see that this machine is alive."""
    header = _header(own, machine)
    # Two machines of one name, or a ledger and the one that replaces it, must not share a file.
    path = os.path.join(folder, f"{header.machine}-{header.ledger[:8]}{SUFFIX}")
    with suppress(OSError, BundleError), open(path, "rb") as file:
        last, size = read_header(file), os.fstat(file.fileno()).st_size
        is_whole = own.exchange.notes.recall(f"size of {digest(path)}") == str(size)
        if is_whole and last.stamp == header.stamp and header.exported - last.exported < DAY_MS:
            return Exported(path, header.machine, size, False, own.incomplete)
    exported = _write(own, path, header)
    own.exchange.notes.remember(f"size of {digest(path)}", str(exported.size))
    return exported


def _header(own: Own, machine: str | None) -> Header:
    notes = own.exchange.notes
    exported = max(times.now(), int(notes.recall("exported") or 0) + 1)
    return Header(notes.choose_machine_name(machine), notes.ledger_id(), exported, own.stamp())


def _may_replace(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return MAGIC.startswith(file.read(len(MAGIC)))


def _write(own: Own, path: str, header: Header) -> Exported:
    """A reader sees the old bundle or the new one, never a part."""
    from tokenbook.team.bundles.body import write_bundle
    from tokenbook.team.bundles.pieces import own_pieces

    own.exchange.notes.remember("exported", str(header.exported))
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(partial, "xb") as file:
            write_bundle(file, header, own_pieces(own, header.ledger))
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        os.replace(partial, path)
    except (OSError, BundleError) as error:
        raise TokenbookError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from None
    finally:
        with suppress(OSError):
            os.remove(partial)
    return Exported(path, header.machine, size, True, own.incomplete, own.remarks)
