"""What the ledger holds, and what it has lost, for `doctor`."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import id_list
from tokenbook.ledger.store.files import IMPORTED


class Fault(NamedTuple):
    problem: str
    remedy: str


def lost_detail(snapshot: Snapshot) -> list[Fault]:
    """Damage that no log could make good."""
    rows = snapshot.db.execute("SELECT file FROM segments WHERE damaged")
    if not (files := {file for (file,) in rows if file in snapshot.states}):
        return []
    (day,) = snapshot.db.execute(
        "SELECT date(max(last) / 1000, 'unixepoch', '+1 day') FROM segments WHERE file IN " + id_list(files)
    ).fetchone()
    paths = sorted(file.path for file in snapshot.files if file.id in files)
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return [
        Fault(
            f"The stored records of {paths[0]}{more} are damaged, and in no log. Their sums still count.",
            "Put those logs back, or restore a backup of the ledger. "
            f"`tokenbook prune --departed-before {day}` would drop them, with all history before that date.",
        )
    ]


def holdings(snapshot: Snapshot) -> dict[str, Counter[str]]:
    """By source, what prune counts: files by state, and records with every copy among them."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for file in snapshot.files:
        if state := snapshot.states.get(file.id):
            counts[file.source].update(["files", state.name.lower()])
            counts[file.source]["imported"] += file.found == IMPORTED
    for source, *sums in snapshot.db.execute(
        "SELECT source, sum(events), sum(tool_calls), sum(messages) FROM segments"
        " JOIN files ON files.id = file GROUP BY source"
    ):
        counts[source].update(dict(zip(("events", "tool_calls", "messages"), sums, strict=True)))
    return counts
