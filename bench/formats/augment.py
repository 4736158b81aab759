from bench.formats import write_json


def write(home, sessions):
    for id, directory, requests in sessions:
        editor = {"type": 4, "ide_state_node": {"workspace_folders": [{"repository_root": directory}]}}
        history, results = [], []
        for r in requests:
            cache = {"cache_read_input_tokens": r.cache_read, "cache_creation_input_tokens": r.cache_write}
            exchange = {
                "request_id": r.id,
                "model_id": "claude-sonnet-4-5",
                "request_message": r.prompt,
                "response_text": r.reply,
                "request_nodes": [editor, *results],
                "response_nodes": [
                    {"type": 5, "tool_use": {"tool_use_id": r.id, "tool_name": "view"}},
                    {
                        "type": 10,
                        "token_usage": {"input_tokens": r.input, "output_tokens": r.output, **cache},
                    },
                ],
            }
            history.append({"exchange": exchange, "completed": True, "finishedAt": r.iso})
            results = [{"type": 1, "tool_result_node": {"tool_use_id": r.id, "content": r.tool_output}}]
        session = {"sessionId": id, "created": requests[0].iso, "chatHistory": history}
        write_json(home / f".augment/sessions/{id}.json", session)
