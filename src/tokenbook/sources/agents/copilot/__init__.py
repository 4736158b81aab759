"""GitHub Copilot CLI logs each request in up to three stores, and running totals whenever a session ends.

A session's requests come from its own `events.jsonl`, else from the database, else from telemetry. What
the totals hold beyond those is a remainder. A session's log knows nothing of the other stores, so that it
is not read again whenever they change: they look at it instead, and revise its remainders.

A store can be deleted before it has seen the shutdown. So it notes the requests that no shutdown has
followed, and the session's log withdraws those once its totals hold them. A store that is still there wins.
"""

import os
from collections.abc import Iterator

from tokenbook.sources.agents.copilot import session, stores
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    return session.read(log) if os.path.basename(log.path) == "events.jsonl" else stores.read(log)
