from bench.formats import write_json, write_lines


def write(home, sessions):
    for id, directory, requests in sessions:
        workspace = home / ".config/Code/User/workspaceStorage" / directory.encode().hex()[-32:]
        write_json(workspace / "workspace.json", {"folder": f"file://{directory}"})
        changes, logged, turns = [{"kind": 0, "v": {"version": 3, "sessionId": id, "requests": []}}], [], 0
        for r in requests:
            if r.prompt:
                asked = {
                    "message": {"text": r.prompt},
                    "modelId": "copilot/claude-sonnet-4.5",
                    "response": [],
                }
                turn = {"requestId": f"request_{r.id}", "timestamp": r.ms, **asked}
                changes.append({"kind": 2, "k": ["requests"], "v": [turn]})
                path, turns, output = ["requests", turns], turns + 1, 0
            prompt, output = r.total - r.output, output + r.output
            call = {"kind": "toolInvocationSerialized", "toolId": "copilot_readFile", "toolCallId": r.id}
            changes += [
                {"kind": 2, "k": [*path, "response"], "v": [{"value": r.reply}, call]},
                {"kind": 1, "k": [*path, "promptTokens"], "v": prompt},
                {"kind": 1, "k": [*path, "completionTokens"], "v": output},
            ]
            usage = {"inputTokens": prompt, "cachedTokens": r.cache_read, "outputTokens": r.output}
            span = {"ts": r.ms, "sid": id, "spanId": r.id[:16]}
            logged += [
                {**span, "type": "llm_request", "attrs": {"model": "claude-sonnet-4.5", **usage}},
                {**span, "type": "tool_call", "attrs": {"result": r.tool_output}},
            ]
        write_lines(workspace / f"chatSessions/{id}.jsonl", changes)
        write_lines(workspace / f"GitHub.copilot-chat/debug-logs/{id}/main.jsonl", logged)
