"""Which logs on this disk hold a session."""

import json
import os
from collections.abc import Collection

from tokenbook.ledger.query.snapshot import Snapshot
from tokenbook.ledger.store.database import id_list
from tokenbook.usage.query import Query


def logs_of(snapshot: Snapshot, sessions: Collection[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """By source and session id, the latest first. A subagent's own log is not among them."""
    db, departed = snapshot.db, id_list(snapshot.departed)
    where = {"session": {session for _, session in sessions}, "subagent": [""]}
    table, condition, values = snapshot.selection(Query(where=where))
    owners = db.execute(
        f"SELECT DISTINCT source, session, segment FROM {table} WHERE {condition}", values
    ).fetchall()
    # The sums of a log that was moved can stay with the departed one.
    copies = db.execute(
        "SELECT segment, json_group_array(other) FROM overlaps JOIN segments ON id = segment"
        f" WHERE file IN {departed} AND id IN {id_list(id for *_, id in owners)} GROUP BY segment"
    )
    others = {id: json.loads(ids) for id, ids in copies}
    ids = {id for *_, id in owners}.union(*others.values()) - snapshot.hidden
    rows = db.execute(
        "SELECT segments.id, last, path, part FROM segments JOIN files ON files.id = file"
        f" WHERE segments.id IN {id_list(ids)} AND machine = '' AND file NOT IN {departed}"
    )
    on_disk = {id: (last, os.fsdecode(path), part) for id, last, path, part in rows}
    found: dict[tuple[str, str], list[tuple[int, str]]] = {session: [] for session in sessions}
    for source, session, owner in owners:
        for id in on_disk.keys() & {owner, *others.get(owner, ())}:
            last, path, part = on_disk[id]
            # A copy may be a fork, with a title of its own. Gemini names a log by the start of the id.
            is_its_own = id == owner or part or session in path or f"{session[:8]}.json" in path
            if is_its_own and (source, session) in found:
                found[source, session].append((last, path))
    return {key: list(dict.fromkeys(log for _, log in sorted(logs)[::-1])) for key, logs in found.items()}
