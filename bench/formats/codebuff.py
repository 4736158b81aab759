from bench.formats import write_json


def write(home, sessions):
    for session in sessions:
        project, chat = session.directory.rpartition("/")[2], session.requests[0].iso.replace(":", "-")
        folder = home / f".config/manicode/projects/{project}/chats/{chat}"
        write_json(folder / "chat-messages.json", list(_messages(session)))
        write_json(
            folder / "run-state.json", {"sessionState": {"fileContext": {"projectRoot": session.directory}}}
        )


def _messages(session):
    for r in session.requests:
        if r.prompt:
            yield {"id": f"user-{r.id}", "variant": "user", "content": r.prompt, "timestamp": r.iso}
        usage = {"inputTokens": r.input, "outputTokens": r.output}
        usage |= {"cacheReadInputTokens": r.cache_read, "cacheCreationInputTokens": r.cache_write}
        call = {
            "type": "tool",
            "toolCallId": r.id,
            "toolName": "read_files",
            "input": {},
            "output": r.tool_output,
        }
        yield {
            "id": f"ai-{r.id}", "variant": "ai", "content": "", "timestamp": r.iso, "credits": 3,
            "blocks": [{"type": "text", "content": r.reply}, call],
            "metadata": {"model": "anthropic/claude-sonnet-4.5", "usage": usage},
        }  # fmt: skip
