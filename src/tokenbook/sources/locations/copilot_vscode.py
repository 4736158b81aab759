"""Where Copilot Chat in VS Code keeps a chat's turns, and the stores that may hold their requests."""

import os
import time
from contextlib import suppress

from tokenbook.sources.locations.databases import COPILOT_HOME, copilot_export, copilot_telemetry
from tokenbook.sources.locations.directories import listing
from tokenbook.sources.locations.editors import user_folders
from tokenbook.sources.locations.layouts import SEP, above
from tokenbook.sources.locations.roots import expand
from tokenbook.sources.source import Source, write_ahead_log

_TRACES = "agent-traces.db"
_SPELLINGS = ("GitHub.copilot-chat", "github.copilot-chat")
_EXTENSION = "[Gg]it[Hh]ub.copilot-chat"
_CHATS = (
    "workspaceStorage/*/chatSessions",
    "globalStorage/emptyWindowChatSessions",
    "globalStorage/transferredChatSessions",
)
_SETTLED_SECONDS = 8 * 86_400  # The database keeps a request for seven days.


def is_traces(path: str) -> bool:
    return path.endswith(".db")


def is_debug_log(path: str) -> bool:
    return above(path, 2).endswith(f"{SEP}debug-logs{SEP}")


def workspace_file(path: str) -> str:
    return above(path, 4 if is_debug_log(path) else 2) + "workspace.json"


def debug_logs(chat: str) -> list[str]:
    session = chat.rpartition(SEP)[2].rpartition(".")[0]
    folders = [f"{above(chat, 2)}{name}{SEP}debug-logs{SEP}{session}{SEP}" for name in _SPELLINGS]
    return [folder + name for folder in folders for name in listing(folder) if name.endswith(".jsonl")]


def traces(chat: str) -> str:
    user = above(chat, 4 if above(chat).endswith(f"{SEP}chatSessions{SEP}") else 3)
    return f"{user}globalStorage{SEP}github.copilot-chat{SEP}{_TRACES}"


def telemetry_files() -> list[str]:
    """Those that the source `copilot` reads. The extension can write there too."""
    places = [*(os.path.join(home, "otel") for home in expand(COPILOT_HOME)), *copilot_export()]
    return [file for place in places if os.path.exists(place) for file in copilot_telemetry(place)]


def _sidecars(path: str) -> list[str]:
    """What all chats share changes with every request, so it is a sidecar only of the recent ones."""
    if is_traces(path):
        return [*write_ahead_log(path), *telemetry_files()]
    is_chat, files = not is_debug_log(path), [workspace_file(path)]
    with suppress(OSError):
        if time.time() - os.stat(path).st_mtime < _SETTLED_SECONDS:
            files += telemetry_files()
            files += [traces(path), *write_ahead_log(traces(path))] if is_chat else []
    return files + debug_logs(path) if is_chat else files


SOURCE = Source(
    "copilot-vscode",
    roots=(user_folders,),
    patterns=(
        *(f"{chats}/*.{ending}" for chats in _CHATS for ending in ("json", "jsonl")),
        f"workspaceStorage/*/{_EXTENSION}/debug-logs/*/*.jsonl",
        f"globalStorage/{_EXTENSION}/debug-logs/*/*.jsonl",
        f"globalStorage/{_EXTENSION}/{_TRACES}",
        # For a folder further down, named with --source-dir.
        "chatSessions/*.json",
        "chatSessions/*.jsonl",
        "debug-logs/*/*.jsonl",
    ),
    read="tokenbook.sources.agents.copilot_vscode:read",
    sidecars=_sidecars,
)
