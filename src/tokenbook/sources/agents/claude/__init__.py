"""Claude Code: a transcript for each session and subagent, and a record of its compactions."""

from collections.abc import Iterable
from itertools import chain

from tokenbook.sources.agents.claude import model_calls, transcript
from tokenbook.sources.agents.claude.pull_requests import with_pull_requests
from tokenbook.sources.agents.claude.session import Basis, beyond_transcript, has_moved, subagents_records
from tokenbook.sources.locations.embedded import MODEL_CALLS
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterable[Record]:
    if log.path.endswith(MODEL_CALLS):
        return model_calls.read(log)
    if has_moved(log.path, basis := log.memory(Basis)):
        log.start_over()
    records = list(transcript.read(log, trail := transcript.Trail()))
    if trail.has_new_link and not trail.is_whole:  # It claims requests that are stored already.
        log.rewind()
        records = list(transcript.read(log, trail := transcript.Trail()))
    records += beyond_transcript(log.path, trail, basis)
    if not trail.links:
        return records
    # A subagent's file has no links, so its records are given again here, and outrank their originals.
    # A change in such a file has the transcript read whole.
    others = subagents_records(log.path) if trail.is_whole else ()
    return chain(with_pull_requests(records, trail.links), with_pull_requests(others, trail.links, 1))
