"""Copilot Chat in VS Code always logs a chat's turns, and on demand each request, in up to three places.

A turn has only the input of its last request. So every request counts, and a turn withdraws itself if one of
them falls within it. The withdrawal stays in the ledger when the extension deletes the requests.
"""

from collections.abc import Iterator

from tokenbook.sources.agents.copilot_vscode import chat, requests
from tokenbook.sources.locations.copilot_vscode import is_debug_log, is_traces
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    if is_traces(log.path):
        return requests.from_traces(log)
    return requests.from_debug_log(log) if is_debug_log(log.path) else chat.read(log)
