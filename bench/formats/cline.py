from bench.formats import compact, write_json

MODEL = "claude-sonnet-4-5"
STORAGE = ".config/Code/User/globalStorage"


def write(home, sessions):
    storage, history = home / STORAGE / "saoudrizwan.claude-dev", []
    for session in sessions:
        task = str(session.requests[0].ms)
        write_task(storage / "tasks" / task, session, is_cline=True)
        history.append(
            {"id": task, "task": session.requests[0].prompt, "cwdOnTaskInitialization": session.directory}
        )
    write_json(storage / "state/taskHistory.json", history)


def write_task(folder, session, *, is_cline):
    """Cline repeats each prompt in its entry and names the model there. Its descendants do neither."""
    details = f"<environment_details>\n# Current Mode\n<model>{MODEL}</model>\n</environment_details>"
    entries, conversation = [], []
    for r in session.requests:
        counters = {
            "tokensOut": r.output,
            "cacheWrites": r.cache_write,
            "cacheReads": r.cache_read,
            "cost": 0.0123,
        }
        if is_cline:
            counters = {"request": r.tool_output + details, "tokensIn": r.input} | counters
        else:
            counters = {"apiProtocol": "anthropic", "tokensIn": r.total - r.output} | counters
        said = {"user_feedback" if entries else "text": r.prompt} if r.prompt else {}
        said |= {"api_req_started": compact(counters)}
        model = (
            {"modelInfo": {"providerId": "anthropic", "modelId": MODEL, "mode": "act"}} if is_cline else {}
        )
        tool = compact({"tool": "readFile", "path": "cart.py"})
        for offset, (say, text) in enumerate([*said.items(), ("text", r.reply), ("tool", tool)]):
            entries.append({"ts": r.ms + offset, "type": "say", "say": say, "text": text} | model)
        sent = [{"type": "text", "text": r.prompt + r.tool_output}, {"type": "text", "text": details}]
        conversation.append({"role": "user", "content": sent, "ts": r.ms + 5})
        conversation.append(
            {"role": "assistant", "content": [{"type": "text", "text": r.reply}], "ts": r.ms + 9}
        )
    write_json(folder / "ui_messages.json", entries)
    write_json(folder / "api_conversation_history.json", conversation)
