from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.formats import Request, Session, write_lines

MODEL = "claude-sonnet-4.5"


def write(home: Path, sessions: Iterable[Session]) -> None:
    """Every session has a log with its totals. Half of them have their requests in telemetry too."""
    for number, session in enumerate(sessions):
        write_lines(home / f".copilot/session-state/{session.id}/events.jsonl", _events(session))
        if number % 2:
            write_lines(
                home / f".copilot/otel/{session.id}.jsonl", (_span(r, session) for r in session.requests)
            )


def _events(session: Session) -> Iterator[dict]:
    def event(kind: str, r: Request, **data: object) -> dict:
        return {"type": kind, "data": data, "id": f"{r.id[:-2]}{len(kind)}", "timestamp": r.iso}

    requests = session.requests
    yield event("session.start", requests[0], sessionId=session.id, context={"cwd": session.directory})
    for r in requests:
        if r.prompt:
            yield event("user.message", r, content=r.prompt)
        yield event("assistant.message", r, content=r.reply, model=MODEL)
        yield event(
            "tool.execution_start", r, toolCallId=r.id, toolName="view", arguments={"path": "cart.py"}
        )
        yield event(
            "tool.execution_complete", r, toolCallId=r.id, success=True, result={"content": r.tool_output}
        )
    usage = {
        "inputTokens": sum(r.total - r.output for r in requests),
        "outputTokens": sum(r.output for r in requests),
        "cacheReadTokens": sum(r.cache_read for r in requests),
        "cacheWriteTokens": sum(r.cache_write for r in requests),
        "reasoningTokens": sum(r.reasoning for r in requests),
    }
    metrics = {MODEL: {"requests": {"count": len(requests), "cost": 1}, "usage": usage}}
    yield event("session.shutdown", requests[-1], modelMetrics=metrics)


def _span(r: Request, session: Session) -> dict:
    attributes = {
        "operation.name": "chat",
        "conversation.id": session.id,
        "response.model": MODEL,
        "response.id": r.id,
        "usage.input_tokens": r.total - r.output,
        "usage.output_tokens": r.output,
        "usage.cache_read.input_tokens": r.cache_read,
        "usage.cache_creation.input_tokens": r.cache_write,
        "usage.reasoning.output_tokens": r.reasoning,
    }
    return {
        "type": "span",
        "traceId": session.id.replace("-", ""),
        "spanId": r.id.replace("-", "")[:16],
        "name": f"chat {MODEL}",
        "startTime": [r.ms // 1000 - 1, 0],
        "endTime": [r.ms // 1000, 0],
        "attributes": {f"gen_ai.{name}": value for name, value in attributes.items()},
    }
