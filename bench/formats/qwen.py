from bench.formats import write_lines


def write(home, sessions):
    for session in sessions:
        project = session.directory.replace("/", "-")
        write_lines(home / f".qwen/projects/{project}/chats/{session.id}.jsonl", _lines(session))


def _lines(session):
    for r in session.requests:

        def line(kind, r=r, **fields):
            common = {
                "uuid": f"{kind[0]}-{r.id}",
                "parentUuid": r.id,
                "sessionId": session.id,
                "timestamp": r.iso,
            }
            return common | {"type": kind, "cwd": session.directory, "gitBranch": "main"} | fields

        if r.prompt:
            yield line("user", message={"role": "user", "parts": [{"text": r.prompt}]})
        event = {"event.name": "qwen-code.api_response", "input_token_count": r.total - r.output}
        yield line("system", subtype="ui_telemetry", systemPayload={"uiEvent": event})
        usage = {
            "promptTokenCount": r.total - r.output, "candidatesTokenCount": r.output,
            "cachedContentTokenCount": r.cache_read, "thoughtsTokenCount": r.reasoning,
            "totalTokenCount": r.total,
        }  # fmt: skip
        call = {"id": f"call_{r.id[:8]}", "name": "read_file"}
        parts = [{"text": r.reply}, {"functionCall": call | {"args": {"file_path": "cart.py"}}}]
        yield line(
            "assistant",
            model="qwen3-coder-plus",
            message={"role": "model", "parts": parts},
            usageMetadata=usage,
        )
        parts = [{"functionResponse": call | {"response": {"output": r.tool_output}}}]
        yield line(
            "tool_result", message={"role": "user", "parts": parts}, toolCallResult={"status": "success"}
        )
