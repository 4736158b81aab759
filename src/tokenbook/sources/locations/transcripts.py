"""Where the agents that append JSON Lines keep them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from tokenbook.sources.locations.directories import (
    MALFORMED,
    Entries,
    LookUp,
    awaited,
    look_up,
    objects,
    parsed,
)
from tokenbook.sources.locations.layouts import SEP, above
from tokenbook.sources.locations.roots import expand
from tokenbook.sources.source import JSON_LINES, Source


def gemini_directory(path: str) -> str:
    return look_up(_gemini_look_ups(path)) or ""


def gemini_sidecars(path: str) -> list[str]:
    """`.project_root` is one project's own, and stays as it is."""
    files = [file for file, _, _ in _gemini_look_ups(path)]
    return files[:1] if files and os.access(files[0], os.R_OK) else files


def qwen_sidecars(path: str) -> list[str]:
    return gemini_sidecars(path) if path.endswith(".json") else []


def kimi_directory(path: str) -> str:
    return look_up(_kimi_look_ups(path)) or ""


def kimi_sidecars(path: str) -> list[str]:
    return kimi_state(path) + awaited(_kimi_look_ups(path))


def _gemini_look_ups(path: str) -> list[LookUp]:
    """For `<home>/tmp/<project>/chats/...`."""
    project, chats, _ = path.rpartition(f"{SEP}chats{SEP}")
    if not chats:
        return []
    return [
        (f"{project}{SEP}.project_root", _whole_text, ""),
        (above(project, 2) + "projects.json", _gemini_projects, project.rpartition(SEP)[2]),
    ]


def _kimi_look_ups(path: str) -> list[LookUp]:
    """For `<home>/sessions/<workspace>/<session>/...`."""
    home, sessions, below = path.rpartition(f"{SEP}sessions{SEP}")
    if not sessions or len(names := below.split(SEP)) < 3:
        return []
    if names[2] != "agents":
        return [(f"{home}{SEP}kimi.json", _kimi_work_dirs, names[0].rpartition("_")[2])]
    return [
        (f"{home}{SEP}workspaces.json", _kimi_workspaces, names[0]),
        (f"{home}{SEP}session_index.jsonl", _kimi_sessions, names[1]),
    ]


def _digest(algorithm: str, directory: object) -> str:
    import hashlib

    return hashlib.new(algorithm, str(directory).encode(errors="replace"), usedforsecurity=False).hexdigest()


def _whole_text(text: str) -> Entries:
    yield "", text.strip()


def _gemini_projects(text: str) -> Entries:
    for directory, slug in parsed(text)["projects"].items():
        yield slug, directory
        yield _digest("sha256", directory), directory  # The folder's name in older builds.


def _kimi_work_dirs(text: str) -> Entries:
    for entry in objects(parsed(text)["work_dirs"]):
        yield _digest("md5", entry.get("path")), entry.get("path")


def _kimi_workspaces(text: str) -> Entries:
    for name, workspace in parsed(text)["workspaces"].items():
        yield name, isinstance(workspace, dict) and workspace.get("root")


def _kimi_sessions(text: str) -> Entries:
    for line in text.split("\n"):
        with suppress(*MALFORMED):
            entry = parsed(line)
            yield entry["sessionId"], entry["workDir"]


def kimi_state(path: str) -> list[str]:
    """Only Kimi Code, whose logs are `<session>/agents/<agent>/wire.jsonl`, keeps a directory in it."""
    return [above(path, 3) + "state.json"] if above(path, 2).endswith(f"{SEP}agents{SEP}") else []


def grok_summary(path: str) -> list[str]:
    return [above(path) + "summary.json"]


def pi_session_setting() -> Iterable[str]:
    """The folder that `sessionDir` names in pi's settings."""
    for path in expand("$PI_CODING_AGENT_DIR/settings.json | ~/.pi/agent/settings.json"):
        try:
            with open(path, "rb") as file:
                settings = file.read()
            if b'"sessionDir"' in settings:
                import json

                # A relative folder lies in whichever project pi was started in.
                if os.path.isabs(folder := os.path.expanduser(json.loads(settings)["sessionDir"])):
                    yield folder
        except (OSError, ValueError, LookupError, TypeError):
            continue  # Settings that pi cannot use either.


# A pattern that matches nothing in the usual root is for a folder further down, named with --source-dir.
SOURCES = (
    Source(
        "pi",
        roots=(
            "$PI_CODING_AGENT_SESSION_DIR | $PI_CODING_AGENT_DIR/sessions | ~/.pi/agent/sessions",
            pi_session_setting,
            "~/.omp/agent/sessions",
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.agents.pi:read",
    ),
    Source(
        "gemini",
        roots=("$GEMINI_DATA_DIR | $GEMINI_CLI_HOME/.gemini/tmp | ~/.gemini/tmp",),
        patterns=("*/chats/**/*.json", "*/chats/**/*.jsonl", "session-*.json", "session-*.jsonl"),
        read="tokenbook.sources.agents.gemini:read",
        sidecars=gemini_sidecars,
    ),
    Source(
        "qwen",
        roots=("$QWEN_DATA_DIR | $QWEN_RUNTIME_DIR | $QWEN_HOME | ~/.qwen",),
        patterns=(
            "projects/**/*.jsonl",
            "tmp/*/chats/session-*.json",
            "chats/**/*.jsonl",
            "subagents/*/*.jsonl",
        ),
        read="tokenbook.sources.agents.qwen:read",
        sidecars=qwen_sidecars,
    ),
    Source(
        "kimi",
        roots=(
            "$KIMI_DATA_DIR/sessions | $KIMI_SHARE_DIR/sessions | ~/.kimi/sessions",
            "$KIMI_DATA_DIR/sessions | $KIMI_CODE_HOME/sessions | ~/.kimi-code/sessions",
        ),
        patterns=("**/wire.jsonl",),
        read="tokenbook.sources.agents.kimi:read",
        sidecars=kimi_sidecars,
    ),
    Source(
        "grok",
        roots=("$GROK_HOME/sessions | ~/.grok/sessions",),
        patterns=("*/*/updates.jsonl", "updates.jsonl"),
        read="tokenbook.sources.agents.grok:read",
        sidecars=grok_summary,
    ),
)
