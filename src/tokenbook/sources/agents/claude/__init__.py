"""Claude Code: a transcript for each session and subagent, and a record of its compactions."""

from collections.abc import Iterator

from tokenbook.sources.agents.claude import model_calls, transcript
from tokenbook.sources.agents.claude.session import beyond_transcript
from tokenbook.sources.locations.embedded import MODEL_CALLS
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    if log.path.endswith(MODEL_CALLS):
        yield from model_calls.read(log)
        return
    trail = transcript.Trail()
    yield from transcript.read(log, trail)
    if trail.reaches_out:
        yield from beyond_transcript(log.path, trail)
