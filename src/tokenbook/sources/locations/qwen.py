"""Which of Qwen Code's files belong to one session."""

import os
from collections.abc import Iterable

from tokenbook.sources.locations.directories import listing
from tokenbook.sources.locations.layouts import SEP, above
from tokenbook.sources.locations.roots import expand

QWEN_RUNS = "usage_record.jsonl"
TELEMETRY = ".telemetry.json"


def runs_apart() -> Iterable[str]:
    """The list of runs stays in the agent's home when its sessions are kept elsewhere."""
    if os.environ.get("QWEN_RUNTIME_DIR") and not os.environ.get("QWEN_DATA_DIR"):
        return expand(f"$QWEN_HOME/{QWEN_RUNS} | ~/.qwen/{QWEN_RUNS}")
    return ()


def is_gemini_document(path: str) -> bool:
    return path.endswith(".json") and not path.endswith(TELEMETRY)


def session_sidecars(path: str) -> list[str]:
    if path.endswith(QWEN_RUNS):
        return [file for chats in chats_by_session(path).values() for file in files_of(chats)]
    return subagent_files(path)


def subagent_files(path: str) -> list[str]:
    """For a session's chat or telemetry, archived or not."""
    project, chats, below = path.rpartition(f"{SEP}chats{SEP}")
    folder = f"{project}{SEP}subagents{SEP}{below.rpartition(SEP)[2].partition('.')[0]}"
    return [f"{folder}{SEP}{name}" for name in listing(folder)] if chats else []


def chats_by_session(runs: str) -> dict[str, list[str]]:
    """The chats and telemetry files of the sessions that a list of runs can name."""
    sessions: dict[str, list[str]] = {}
    for base in dict.fromkeys([above(runs) + "projects", *expand("$QWEN_RUNTIME_DIR/projects")]):
        for project in listing(base):
            chats = f"{base}{SEP}{project}{SEP}chats"
            for folder in (chats, f"{chats}{SEP}archive"):
                for name in listing(folder):
                    if name.endswith((".jsonl", TELEMETRY)):
                        sessions.setdefault(name.partition(".")[0], []).append(f"{folder}{SEP}{name}")
    return sessions


def files_of(chats: list[str]) -> list[str]:
    return chats + subagent_files(chats[0])
