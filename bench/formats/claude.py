from bench.formats import exchange, write_lines


def write(home, sessions):
    for session in sessions:
        project = session.directory.replace("/", "-")
        write_lines(home / f".claude/projects/{project}/{session.id}.jsonl", _lines(session))


def _lines(session):
    common = {"isSidechain": False, "cwd": session.directory, "sessionId": session.id, "gitBranch": "main"}
    for r in session.requests:
        usage = {"input_tokens": r.input, "cache_creation_input_tokens": r.cache_write}
        usage |= {"cache_read_input_tokens": r.cache_read, "output_tokens": r.output}
        for number, message in enumerate(exchange(r)):
            line = common | {"type": message["role"], "uuid": f"{r.id}-{number}", "timestamp": r.iso}
            if message["role"] == "user":
                yield line | {"message": message}
                continue
            reply = {"model": "claude-sonnet-4-5-20250929", "id": f"msg_{r.id}", "role": "assistant"}
            for block in message["content"]:
                yield line | {
                    "message": reply | {"content": [block], "usage": usage},
                    "requestId": f"req_{r.id}",
                }
