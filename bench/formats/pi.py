from bench.formats import write_lines


def write(home, sessions):
    for session in sessions:
        project = session.directory.replace("/", "-")
        write_lines(home / f".pi/agent/sessions/-{project}--/start_{session.id}.jsonl", _lines(session))


def _lines(session):
    header = {"type": "session", "version": 3, "id": session.id, "cwd": session.directory}
    yield header | {"timestamp": session.requests[0].iso}
    for r in session.requests:
        usage = {"input": r.input, "output": r.output, "cacheRead": r.cache_read, "cacheWrite": r.cache_write}
        call = {"type": "toolCall", "id": r.id, "name": "read", "arguments": {"path": "cart.py"}}
        reply = {"role": "assistant", "content": [{"type": "text", "text": r.reply}, call]}
        messages = [{"role": "user", "content": r.prompt}] if r.prompt else []
        messages += [
            reply | {"provider": "anthropic", "model": "claude-sonnet-4-5", "usage": usage},
            {"role": "toolResult", "toolCallId": r.id, "content": [{"type": "text", "text": r.tool_output}]},
        ]
        for number, message in enumerate(messages):
            yield {"type": "message", "id": f"{r.id[:7]}{number}", "timestamp": r.iso, "message": message}
