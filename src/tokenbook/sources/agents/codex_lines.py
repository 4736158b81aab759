"""The shapes of Codex's lines."""

from msgspec import Raw, Struct

from tokenbook.sources.times import Seconds
from tokenbook.usage.records import Count, Time


class Usage(Struct, gc=False):
    input_tokens: Count = 0  # Includes both cache counters.
    cached_input_tokens: Count | None = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count | None = 0
    cache_write_input_tokens: Count | None = 0
    total_tokens: Count | None = None


class Info(Struct, gc=False):
    total_token_usage: Usage | None = None
    last_token_usage: Usage | None = None


class _Window(Struct, gc=False):
    used_percent: float | None = None
    window_minutes: Count | None = 0
    resets_at: Seconds | Time | None = None
    resets_in_seconds: Seconds | None = None


class Limits(Struct, gc=False):
    limit_id: str | None = None
    primary: _Window | None = None
    secondary: _Window | None = None
    plan_type: str | None = None


class Git(Struct, gc=False):
    branch: str | None = None
    repository_url: str | None = None


class _Spawn(Struct, gc=False):
    parent_thread_id: str | None = None
    agent_role: str | None = None


class Subagent(Struct, gc=False):
    thread_spawn: _Spawn | None = None
    other: str | None = None


class Starter(Struct, gc=False):
    subagent: Subagent | str | None = None


class _Settings(Struct, gc=False):
    model: str | None = None
    service_tier: str | None = ""  # Null sets the normal tier; a missing key changes nothing.


class _Text(Struct, gc=False):
    text: str = ""


class Item(Struct, gc=False):
    type: str = ""
    id: str = ""
    content: list[_Text] | str | None = None
    status: str | None = None
    exit_code: int | None = None
    server: str | None = None
    tool: str | None = None


class _McpAnswer(Struct, gc=False):
    isError: bool | None = False


class McpResult(Struct, gc=False):
    Ok: _McpAnswer | None = None


class Payload(Struct, gc=False):
    type: str = ""
    name: str | None = None
    call_id: str | None = None
    info: Info | None = None
    rate_limits: Limits | None = None
    message: str | None = None
    turn_id: str | None = None
    cwd: str | None = None
    model: str | None = None
    response_id: str | None = None
    usage: Usage | None = None
    namespace: str | None = None
    invocation: Item | None = None
    result: Raw = Raw()
    item: Item | None = None
    exit_code: int | None = None
    success: bool | None = None
    started_at_ms: int | None = None
    completed_at_ms: int | None = None
    thread_settings: _Settings | None = None
    id: str | None = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    source: Starter | str | None = None
    model_provider: str | None = None
    originator: str | None = None
    git: Git | None = None
    history_base: Raw = Raw()
    subagent_history_start_ordinal: int | None = None


class Row(Struct, gc=False):
    timestamp: Time | None = None
    type: str = ""
    payload: Payload | None = None
    ordinal: int | None = None
