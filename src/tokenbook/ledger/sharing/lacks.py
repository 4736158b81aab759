"""What a sender's totals lack, as counts: its own sentences name paths, which must not travel."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenbook.ledger.query.snapshot import Snapshot


def lacks_of(snapshot: Snapshot, is_sent: Callable[[str, str], bool]) -> str:
    """JSON: by source, the unreadable places and the unusable records. `is_sent` takes source and account."""
    counts: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])
    for problem in snapshot.unreadable:
        source, _, rest = problem.partition(": ")
        folder = snapshot.searched[source].coverage.holding(
            rest.removeprefix("cannot read ").partition(": ")[0]
        )
        if not folder or is_sent(source, folder.account):
            counts[source][0] += 1
    unusable = [(file.source, file.account, flaw.records) for file, _, flaw in snapshot.flaws]
    damaged = snapshot.db.execute(
        "SELECT segments.id, source, account, events FROM segments JOIN files ON files.id = file"
        " WHERE damaged AND machine = ''"
    )
    unusable += [tuple(facts) for id, *facts in damaged if id not in snapshot.hidden]
    for source, account, records in unusable:
        if is_sent(source, account):
            counts[source][1] += records
    return json.dumps(counts, sort_keys=True)
