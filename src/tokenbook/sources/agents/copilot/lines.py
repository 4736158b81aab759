"""The shapes of the lines in a session's `events.jsonl`."""

from msgspec import Struct

from tokenbook.sources.agents.copilot.tally import Counters, Metrics, NanoUnits
from tokenbook.usage.records import Count, Origin, Time

START, REQUEST, SHUTDOWN = "session.start", "session.usage_record", "session.shutdown"
REPLY, RESUME = "assistant.message", "session.resume"


class _Context(Struct, gc=False):
    cwd: str | None = None
    branch: str | None = None


class Accounting(Struct, gc=False, rename="camel"):
    source_session_id: str | None = None
    sequence: int | None = None
    usage_id: str | None = None


class _Cost(Struct, gc=False):
    totalNanoAiu: NanoUnits | None = None


class Usage(Counters):
    model: str | None = None
    api_call_id: str | None = None
    copilot_usage: _Cost | None = None
    accounting: Accounting | None = None


class Compaction(Usage):
    request_count: Count | None = 1
    input: Count | None = None  # The names in older builds.
    cached_input: Count | None = 0
    output: Count | None = None


class _Data(Struct, gc=False, rename="camel"):
    content: str | None = None
    model: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    success: bool | None = None
    usage: Usage | None = None
    source: str | None = None
    output_tokens: Count | None = 0
    compaction_tokens_used: Compaction | None = None
    new_model: str | None = None
    selected_model: str | None = None
    session_id: str | None = None
    context: _Context | None = None
    model_metrics: dict[str, Metrics] | None = None


class Event(Struct, gc=False):
    type: str = ""
    data: _Data | None = None
    id: str | None = None
    timestamp: Time | None = None
    agentId: str | None = None


def origin_at_start(data: _Data, session: str) -> Origin:
    context = data.context or _Context()
    return Origin(data.session_id or session, context.cwd or "", context.branch or "")
