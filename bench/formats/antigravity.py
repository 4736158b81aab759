from collections.abc import Iterable
from pathlib import Path

from bench.databases import database, protobuf
from bench.formats import Session

SCHEMA = """
CREATE TABLE gen_metadata (idx INTEGER PRIMARY KEY, data BLOB, size INTEGER);
CREATE TABLE steps (idx INTEGER PRIMARY KEY, step_type INTEGER, metadata BLOB, step_payload BLOB);
CREATE TABLE trajectory_metadata_blob (id TEXT PRIMARY KEY, data BLOB);
"""


def write(home: Path, sessions: Iterable[Session]) -> None:
    for id, directory, requests in sessions:
        with database(home / f".gemini/antigravity-cli/conversations/{id}.db", SCHEMA) as insert:
            began = protobuf((1, requests[0].ms // 1000))
            workspace = protobuf((1, f"file://{directory}"))
            insert("trajectory_metadata_blob", "main", protobuf((1, workspace), (2, began)))
            for index, r in enumerate(requests):
                at = protobuf((1, r.ms // 1000), (2, r.ms % 1000 * 10**6))
                counters = (2, r.input), (3, r.output), (4, r.cache_write), (5, r.cache_read)
                split = (9, r.reasoning), (10, r.output - r.reasoning)
                usage = protobuf((1, 246), *counters, (6, 24), *split, (11, r.id))
                copies = (4, usage), (9, protobuf((4, at))), (17, protobuf((2, usage)))
                data = protobuf((1, protobuf((3, 246), *copies, (19, "gemini-2.5-pro"))), (2, 2 * index))
                insert("gen_metadata", index, data, len(data))
                insert("steps", 2 * index, 15, protobuf((1, at), (9, usage)), protobuf((20, r.reply)))
                insert("steps", 2 * index + 1, 8, protobuf((1, at)), protobuf((14, r.tool_output)))
