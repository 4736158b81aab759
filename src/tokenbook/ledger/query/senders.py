"""The latest word of each machine whose usage came here, and what it says that usage lacks."""

import json
import sqlite3
from collections.abc import Collection
from typing import NamedTuple

from tokenbook.ledger.store.notes import Notes
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.spelling import plural

UNFINISHED = "unfinished"  # Stands for the lacks of a bundle while only a part of it is stored.
_REPLACED_MS = 30 * DAY_MS  # A machine that is silent for so long has given its name to the one that is not.


class Edition(NamedTuple):
    """One export of a ledger."""

    machine: str
    ledger: str
    exported: int  # Unix milliseconds.
    seat: str = ""  # See `Notes.seat`.
    lacks: str = ""  # See `lacks_of`.

    @property
    def note(self) -> str:
        return f"last from {self.ledger} {self.machine}"

    def follows(self, other: "Edition") -> bool:
        """A seat outlasts a new name and a lost ledger. Version 1 names none."""
        is_same_sender = self.seat == other.seat if other.seat else self.machine == other.machine
        has_taken_over = self.machine == other.machine and self.exported > other.exported + _REPLACED_MS
        return has_taken_over or (is_same_sender and self.exported > other.exported)


def latest(db: sqlite3.Connection) -> list[Edition]:
    rows = db.execute("SELECT machine, ledger, exported FROM bundles WHERE NOT removed ORDER BY 1, 2")
    heard = [
        Edition(*json.loads(noted)) if (noted := Notes(db).recall(edition.note)) else edition
        for edition in [Edition(*row) for row in rows]
    ]
    return [edition for edition in heard if not any(other.follows(edition) for other in heard)]


def described(sender: str, lacks: str, sources: Collection[str] | None = None) -> list[str]:
    """A sentence for each of the sources. `lacks` is another machine's word, so it may be anything."""
    if lacks == UNFINISHED:
        return [f"{sender}: only a part of its bundle has been imported; import it again"]
    try:
        counts = {name: (int(places), int(n)) for name, (places, n) in json.loads(lacks or "{}").items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return [f"{sender}: some usage could not be read there"]
    sentences = []
    for source, (places, records) in sorted(counts.items()):
        what = [f"cannot read {places:,} of its logs and folders"] if places else []
        what += [f"cannot use {plural(records, 'record')}"] if records else []
        if what and (sources is None or source in sources):
            sentences.append(f"{source}: {sender} {' and '.join(what)}; run `tokenbook doctor` there")
    return sentences
