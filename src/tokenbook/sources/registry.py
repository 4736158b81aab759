"""Every built-in source, and those that the config file names."""

from collections.abc import Sequence
from importlib import import_module

from tokenbook.sources.places import pi_session_setting
from tokenbook.sources.source import Source
from tokenbook.usage.errors import TokenbookError

JSON_LINES = ("**/*.jsonl", "**/*.jsonl.zst")

BUILT_IN = (
    Source(
        "claude",
        roots=(
            "$CLAUDE_CONFIG_DIR/projects | ~/.claude/projects",
            "$CLAUDE_CONFIG_DIR/transcripts | ~/.claude/transcripts",
            "$XDG_CONFIG_HOME/claude/projects | ~/.config/claude/projects",
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.claude:read",
    ),
    Source(
        "codex",
        roots=(
            "$CODEX_HOME/sessions | ~/.codex/sessions",
            "$CODEX_HOME/archived_sessions | ~/.codex/archived_sessions",
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.codex:read",
    ),
    Source(
        "pi",
        roots=(
            "$PI_CODING_AGENT_SESSION_DIR | $PI_CODING_AGENT_DIR/sessions | ~/.pi/agent/sessions",
            pi_session_setting,
            "~/.omp/agent/sessions",
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.pi:read",
    ),
)


def all_sources(modules: Sequence[str] = ()) -> dict[str, Source]:
    """By name. Each of `modules` defines one more as `SOURCE`."""
    sources = {source.name: source for source in BUILT_IN}
    for module in modules:
        try:
            source = import_module(module).SOURCE
        except Exception as error:
            raise TokenbookError(f"Cannot load the source module {module!r}: {error}") from error
        if not isinstance(source, Source):
            raise TokenbookError(f"{module}.SOURCE is not a tokenbook.sources.source.Source.")
        if sources.setdefault(source.name, source) is not source:
            raise TokenbookError(f"{module} defines the source {source.name!r}, but that name is taken.")
    return sources
