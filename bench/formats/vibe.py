from bench.formats import write_json, write_lines


def write(home, sessions):
    """In the older layout, which other programs read too."""
    for id, directory, requests in sessions:
        folder = home / f".vibe/logs/session/session_{requests[0].at:%Y%m%d_%H%M%S}_{id[:8]}"
        stats = {
            "session_prompt_tokens": sum(r.total - r.output for r in requests),
            "session_cached_tokens": sum(r.cache_read for r in requests),
            "session_completion_tokens": sum(r.output for r in requests),
        }
        about = {"session_id": id, "parent_session_id": None, "start_time": requests[0].iso}
        setting = {
            "environment": {"working_directory": directory},
            "config": {"active_model": "devstral-2512"},
        }
        write_json(folder / "meta.json", {**about, **setting, "stats": stats})
        write_lines(folder / "messages.jsonl", (message for r in requests for message in _messages(r)))


def _messages(r):
    if r.prompt:
        yield {"role": "user", "content": r.prompt}
    yield {
        "role": "assistant",
        "content": r.reply,
        "tool_calls": [{"id": r.id, "function": {"name": "read"}}],
    }
    yield {"role": "tool", "content": r.tool_output, "tool_call_id": r.id}
