from bench.databases import database
from bench.formats import compact

SCHEMA = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, working_directory TEXT, model TEXT, created_at INTEGER);
CREATE TABLE message_nodes (row_id INTEGER PRIMARY KEY, session_id TEXT, node_id INTEGER,
    parent_node_id INTEGER, chat_message TEXT, created_at INTEGER, metadata TEXT,
    UNIQUE (session_id, node_id));
"""


def write(home, sessions):
    with database(home / ".local/share/devin/cli/sessions.db", SCHEMA) as insert:
        for id, directory, requests in sessions:
            insert("sessions", id, directory, "adaptive", requests[0].ms // 1000)
            nodes = ((r, message) for r in requests for message in _messages(r))
            for node, (r, message) in enumerate(nodes, 1):
                text = compact({"message_id": f"{r.id}-{message['role']}", **message})
                insert("message_nodes", None, id, node, node - 1 or None, text, r.ms // 1000, None)


def _messages(r):
    if r.prompt:
        yield {"role": "user", "content": r.prompt, "metadata": {"is_user_input": True}}
    cache = {"cache_read_tokens": r.cache_read, "cache_creation_tokens": r.cache_write}
    metadata = {
        "request_id": r.id,
        "generation_model": "claude-sonnet-4-5",
        "started_generation_at": r.iso,
        "metrics": {"input_tokens": r.input, "output_tokens": r.output, **cache},
    }
    calls = [{"id": r.id, "name": "read"}]
    yield {"role": "assistant", "content": r.reply, "tool_calls": calls, "metadata": metadata}
    yield {"role": "tool", "content": r.tool_output, "tool_call_id": r.id}
