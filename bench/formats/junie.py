from bench.formats import write_lines


def write(home, sessions):
    folder, index = home / ".junie/sessions", []
    for id, directory, requests in sessions:
        name = f"session-{requests[0].at:%y%m%d-%H%M%S}-{id[:4]}"
        index.append({"sessionId": name, "createdAt": requests[0].ms, "projectDir": directory})
        write_lines(folder / name / "events.jsonl", (line for r in requests for line in _lines(r)))
    write_lines(folder / "index.jsonl", index)


def _lines(r):
    if r.prompt:
        yield {"kind": "UserPromptEvent", "prompt": r.prompt, "timestampMs": r.ms}
    cache = {"cacheInputTokens": r.cache_read, "cacheCreateTokens": r.cache_write}
    usage = {"model": "claude-sonnet-4-5", "inputTokens": r.input, "outputTokens": r.output, **cache}
    for shown in (
        {"kind": "LlmResponseMetadataEvent", "modelUsage": [usage]},
        {"kind": "TerminalBlockUpdatedEvent", "stepId": r.id, "status": "COMPLETED", "output": r.tool_output},
    ):
        yield {"kind": "SessionA2uxEvent", "event": {"agentEvent": shown}, "timestampMs": r.ms}
