"""Claude Code: a transcript for each session and subagent, and a record of its compactions."""

from collections.abc import Iterator
from itertools import chain

from tokenbook.sources.agents.claude import model_calls, transcript
from tokenbook.sources.agents.claude.session import beyond_transcript
from tokenbook.sources.locations.embedded import MODEL_CALLS
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    if log.path.endswith(MODEL_CALLS):
        return model_calls.read(log)
    trail = transcript.Trail()
    return chain(transcript.read(log, trail), beyond_transcript(log.path, trail))
