from bench.formats import exchange, write_json, write_lines


def write(home, sessions):
    for session in sessions:
        folder, requests = home / ".factory/sessions" / session.directory.replace("/", "-"), session.requests
        usage = {
            "inputTokens": sum(r.input for r in requests),
            "outputTokens": sum(r.output for r in requests),
            "cacheCreationTokens": sum(r.cache_write for r in requests),
            "cacheReadTokens": sum(r.cache_read for r in requests),
            "thinkingTokens": 0,
        }
        lock = {"providerLock": "anthropic", "providerLockTimestamp": requests[0].iso}
        write_json(
            folder / f"{session.id}.settings.json",
            {"model": "claude-sonnet-4-5", **lock, "tokenUsage": usage},
        )
        start = {"type": "session_start", "id": session.id, "title": "Cart", "cwd": session.directory}
        messages = (
            {"type": "message", "id": f"{r.id}-{number}", "timestamp": r.iso, "message": message}
            for r in requests
            for number, message in enumerate(exchange(r))
        )
        write_lines(folder / f"{session.id}.jsonl", [start, *messages])
