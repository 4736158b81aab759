"""Half of the sessions are Kimi CLI's, and half Kimi Code's."""

from hashlib import md5

from bench.formats import write_json, write_lines


def write(home, sessions):
    directories = set()
    for number, session in enumerate(sessions):
        directories.add(session.directory)
        workspace = md5(session.directory.encode()).hexdigest()
        if number % 2:
            write_lines(home / f".kimi/sessions/{workspace}/{session.id}/wire.jsonl", _cli_lines(session))
        else:
            folder = home / f".kimi-code/sessions/wd_app_{workspace[:12]}/session_{session.id}"
            write_lines(folder / "agents/main/wire.jsonl", _code_lines(session))
            write_json(folder / "state.json", {"cwd": session.directory})
    write_json(home / ".kimi/kimi.json", {"work_dirs": [{"path": path} for path in sorted(directories)]})


def _cli_lines(session):
    yield {"type": "metadata", "protocol_version": "1.3"}
    for r in session.requests:
        usage = {"input_other": r.input, "output": r.output}
        usage |= {"input_cache_read": r.cache_read, "input_cache_creation": r.cache_write}
        messages = {"TurnBegin": {"user_input": r.prompt}} if r.prompt else {}
        messages |= {
            "StepBegin": {"n": 1},
            "ContentPart": {"type": "text", "text": r.reply},
            "ToolCall": {"type": "function", "id": r.id, "function": {"name": "ReadFile", "arguments": "{}"}},
            "StatusUpdate": {"context_usage": 0.3, "token_usage": usage, "message_id": f"chatcmpl-{r.id}"},
            "ToolResult": {
                "tool_call_id": r.id,
                "return_value": {"is_error": False, "output": r.tool_output},
            },
        }
        for kind, payload in messages.items():
            yield {"timestamp": r.at.timestamp(), "message": {"type": kind, "payload": payload}}


def _code_lines(session):
    yield {"type": "metadata", "protocol_version": "1.5", "created_at": session.requests[0].ms}
    for r in session.requests:
        if r.prompt:
            prompt = [{"type": "text", "text": r.prompt}]
            yield {"type": "turn.prompt", "input": prompt, "origin": {"kind": "user"}, "time": r.ms}
        usage = {"inputOther": r.input, "output": r.output}
        usage |= {"inputCacheRead": r.cache_read, "inputCacheCreation": r.cache_write}
        for event in (
            {"type": "step.begin", "uuid": r.id},
            {"type": "content.part", "stepUuid": r.id, "part": {"type": "text", "text": r.reply}},
            {"type": "tool.call", "toolCallId": r.id, "name": "Read", "args": {"path": "cart.py"}},
            {"type": "tool.result", "toolCallId": r.id, "result": {"output": r.tool_output}},
            {"type": "step.end", "uuid": r.id, "usage": usage},
        ):
            yield {"type": "context.append_loop_event", "event": event, "time": r.ms}
        yield {
            "type": "usage.record",
            "model": "kimi-code/kimi-k2.6",
            "usage": usage,
            "usageScope": "turn",
            "time": r.ms,
        }
