"""Where Claude Code and Codex keep their logs, on their own and inside other applications."""

import os
import sys
from collections.abc import Iterator
from functools import partial

from tokenbook.sources.locations.directories import Entries, LookUp, awaited, look_up, parsed
from tokenbook.sources.locations.layouts import SEP
from tokenbook.sources.locations.roots import expand
from tokenbook.sources.source import JSON_LINES, Source

MODEL_CALLS = ".jsonl.record"
_COWORK = "local-agent-mode-sessions"
_LOCAL = "$LOCALAPPDATA | ~/AppData/Local"
_APP_DATA = {
    "darwin": ("~/Library/Application Support",),
    "win32": ("$APPDATA | ~/AppData/Roaming", _LOCAL),
}.get(sys.platform, ("$XDG_CONFIG_HOME | ~/.config",))
_CACHES = {"darwin": "~/Library/Caches", "win32": _LOCAL}.get(sys.platform, "$XDG_CACHE_HOME | ~/.cache")


def session_folder(path: str) -> str:
    """Where a transcript's subagents and compactions are logged."""
    return path.rpartition(".jsonl")[0] + SEP


def cowork_directory(path: str) -> str | None:
    """The folder that the user gave a task. Its transcripts name one inside a virtual machine."""
    return look_up(_cowork_look_ups(path)) if _COWORK in path else None


def _claude_sidecars(path: str) -> list[str]:
    if _COWORK in path:
        return [session_folder(path), *awaited(_cowork_look_ups(path))]
    return [session_folder(path)]


def _cowork_look_ups(path: str) -> list[LookUp]:
    task, home, _ = path.rpartition(f"{SEP}.claude{SEP}projects{SEP}")
    return [(f"{task}.json", _selected_folder, "")] if home else []


def _selected_folder(text: str) -> Entries:
    yield "", next(iter(parsed(text).get("userSelectedFolders") or ()), "")


def _matches(folder: str, *patterns: str) -> Iterator[str]:
    if os.path.isdir(folder):
        from glob import glob

        for pattern in patterns:
            yield from (
                os.path.join(folder, os.path.normpath(f)) for f in sorted(glob(pattern, root_dir=folder))
            )


def _cowork_homes() -> Iterator[str]:
    """Each task has a home of its own, beside the user's files, which are no logs."""
    folders = [folder for entry in _APP_DATA for folder in expand(entry)]
    if sys.platform == "win32":  # From the Microsoft Store.
        for local in expand(_LOCAL):
            folders += _matches(os.path.join(local, "Packages"), "*Claude_*/LocalCache/Roaming")
    for folder in folders:
        for app in ("Claude", "Claude-3p"):
            tasks = os.path.join(folder, app, _COWORK)
            yield from _matches(tasks, "*/*/*/.claude/projects", "*/*/agent/*/.claude/projects")


def _xcode_homes(*folders: str) -> Iterator[str]:
    return _matches(expand("~/Library/Developer/Xcode/CodingAssistant")[0], *folders)


def _jetbrains_homes() -> Iterator[str]:
    for folder in expand(_CACHES):
        products = os.path.join(folder, "JetBrains")
        yield from _matches(products, "*/aia/codex/sessions", "*/aia/codex/archived_sessions")


SOURCES = (
    Source(
        "claude",
        roots=(
            "$CLAUDE_CONFIG_DIR/projects | ~/.claude/projects",
            "$CLAUDE_CONFIG_DIR/transcripts | ~/.claude/transcripts",
            "$XDG_CONFIG_HOME/claude/projects | ~/.config/claude/projects",
            partial(_xcode_homes, "ClaudeAgentConfig/projects"),
            _cowork_homes,
        ),
        patterns=(*JSON_LINES, f"**/*{MODEL_CALLS}"),
        read="tokenbook.sources.agents.claude:read",
        title="tokenbook.sources.titles:claude",
        version=2,
        sidecars=_claude_sidecars,
    ),
    Source(
        "codex",
        roots=(
            "$CODEX_HOME/sessions | ~/.codex/sessions",
            "$CODEX_HOME/archived_sessions | ~/.codex/archived_sessions",
            partial(_xcode_homes, "codex/sessions", "codex/archived_sessions"),
            _jetbrains_homes,
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.agents.codex:read",
        title="tokenbook.sources.titles:codex",
        version=2,
    ),
)
