from bench.formats import exchange, write_json

MODEL = "claude-sonnet-4-5-20250929"


def write(home, sessions):
    for session in sessions:
        messages, events = [], []
        for r in session.requests:
            for message in exchange(r):
                messages.append(message | {"messageId": len(messages)})
            messages[-2]["usage"] = {
                "model": MODEL, "inputTokens": r.input, "outputTokens": r.output, "timestamp": r.iso,
                "cacheCreationInputTokens": r.cache_write, "cacheReadInputTokens": r.cache_read,
            }  # fmt: skip
            events.append({
                "id": r.id, "timestamp": r.iso, "model": MODEL, "operationType": "inference",
                "tokens": {"input": r.input, "output": r.output}, "toMessageId": len(messages) - 2,
            })  # fmt: skip
        thread = {"id": f"T-{session.id}", "created": session.requests[0].ms, "messages": messages}
        thread["env"] = {"initial": {"trees": [{"uri": f"file://{session.directory}"}]}}
        write_json(
            home / f".local/share/amp/threads/T-{session.id}.json",
            thread | {"usageLedger": {"events": events}},
        )
