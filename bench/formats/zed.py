from bench.databases import database
from bench.formats import compact
from tokenbook.usage.zstd import zstd

SCHEMA = """
CREATE TABLE threads (id TEXT PRIMARY KEY, summary TEXT, updated_at TEXT, data_type TEXT, data BLOB,
    parent_id TEXT, folder_paths TEXT, folder_paths_order TEXT, created_at TEXT);
"""


def write(home, sessions):
    with database(home / ".local/share/zed/threads/threads.db", SCHEMA) as insert:
        for id, directory, requests in sessions:
            thread = {
                "version": "0.3.0",
                "messages": [message for r in requests for message in _messages(r)],
                "cumulative_token_usage": _usage(requests),
                "request_token_usage": {r.id: _usage([r]) for r in requests if r.prompt},
                "model": {"provider": "zed.dev", "model": "claude-sonnet-4-5"},
            }
            data = zstd.compress(compact(thread).encode())
            insert(
                "threads", id, "Cart", requests[-1].iso, "zstd", data, None, directory, "0", requests[0].iso
            )


def _usage(requests):
    return {
        "input_tokens": sum(r.input for r in requests),
        "output_tokens": sum(r.output for r in requests),
        "cache_creation_input_tokens": sum(r.cache_write for r in requests),
        "cache_read_input_tokens": sum(r.cache_read for r in requests),
    }


def _messages(r):
    if r.prompt:
        yield {"User": {"id": r.id, "content": [{"Text": r.prompt}]}}
    content = [{"Text": r.reply}, {"ToolUse": {"id": r.id, "name": "read_file"}}]
    result = {"is_error": False, "content": {"Text": r.tool_output}}
    yield {"Agent": {"content": content, "tool_results": {r.id: result}}}
