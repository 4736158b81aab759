from bench.formats import write_lines


def write(home, sessions):
    for session in sessions:
        project = home / ".gemini/tmp" / session.directory.rpartition("/")[2]
        write_lines(project / f"chats/session-2026-03-01T00-00-{session.id[:8]}.jsonl", _lines(session))
        (project / ".project_root").write_text(session.directory)


def _lines(session):
    yield {
        "sessionId": session.id,
        "projectHash": "0" * 64,
        "startTime": session.requests[0].iso,
        "kind": "main",
    }
    for r in session.requests:
        if r.prompt:
            yield {"id": f"u-{r.id}", "timestamp": r.iso, "type": "user", "content": [{"text": r.prompt}]}
        tokens = {
            "input": r.total - r.output, "output": r.output - r.reasoning, "cached": r.cache_read,
            "thoughts": r.reasoning, "tool": 0, "total": r.total,
        }  # fmt: skip
        reply = {"id": r.id, "timestamp": r.iso, "type": "gemini", "content": r.reply, "thoughts": []}
        reply |= {"tokens": tokens, "model": "gemini-2.5-pro"}
        yield reply
        yield {"$set": {"lastUpdated": r.iso}}
        result = [
            {"functionResponse": {"id": r.id[:8], "name": "read_file", "response": {"output": r.tool_output}}}
        ]
        call = {"id": r.id[:8], "name": "read_file", "args": {"file_path": "cart.py"}, "result": result}
        yield reply | {"toolCalls": [call | {"status": "success", "timestamp": r.iso}]}
