"""Every built-in source, and those that the config file names."""

from collections.abc import Sequence
from importlib import import_module

from tokenbook.sources import layouts
from tokenbook.sources.editors import editor_storage
from tokenbook.sources.places import pi_session_setting
from tokenbook.sources.source import Source
from tokenbook.usage.errors import TokenbookError

JSON_LINES = ("**/*.jsonl", "**/*.jsonl.zst")
TASKS = ("*/ui_messages.json",)

# A pattern that matches nothing in the usual root is for a folder further down, named with --source-dir.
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
    Source(
        "gemini",
        roots=("$GEMINI_DATA_DIR | $GEMINI_CLI_HOME/.gemini/tmp | ~/.gemini/tmp",),
        patterns=("*/chats/**/*.json", "*/chats/**/*.jsonl", "session-*.json", "session-*.jsonl"),
        read="tokenbook.sources.gemini:read",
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
        read="tokenbook.sources.qwen:read",
    ),
    Source(
        "droid",
        roots=("$DROID_SESSIONS_DIR | ~/.factory/sessions",),
        patterns=("**/*.settings.json",),
        read="tokenbook.sources.droid:read",
        sidecars=layouts.droid_transcript,
    ),
    Source(
        "amp",
        roots=("$AMP_DATA_DIR/threads | $XDG_DATA_HOME/amp/threads | ~/.local/share/amp/threads",),
        patterns=("T-*.json",),
        read="tokenbook.sources.amp:read",
    ),
    Source(
        "kimi",
        roots=(
            "$KIMI_DATA_DIR/sessions | $KIMI_SHARE_DIR/sessions | ~/.kimi/sessions",
            "$KIMI_DATA_DIR/sessions | $KIMI_CODE_HOME/sessions | ~/.kimi-code/sessions",
        ),
        patterns=("**/wire.jsonl",),
        read="tokenbook.sources.kimi:read",
        sidecars=layouts.kimi_state,
    ),
    Source(
        "cline",
        roots=(
            editor_storage("saoudrizwan.claude-dev", "tasks"),
            "$CLINE_DATA_DIR/tasks | $CLINE_DIR/data/tasks | ~/.cline/data/tasks",
            "$CLINE_SESSION_DATA_DIR | $CLINE_DATA_DIR/sessions | $CLINE_DIR/data/sessions"
            " | ~/.cline/data/sessions",
        ),
        patterns=(*TASKS, "*/*.messages.json"),
        read="tokenbook.sources.cline:read",
        sidecars=layouts.cline_sidecar,
    ),
    Source(
        "roocode",
        roots=(editor_storage("rooveterinaryinc.roo-cline", "tasks"),),
        patterns=TASKS,
        read="tokenbook.sources.roocode:read",
        sidecars=layouts.roocode_sidecars,
    ),
    Source(
        "kilocode",
        roots=(editor_storage("kilocode.kilo-code", "tasks"),),
        patterns=TASKS,
        read="tokenbook.sources.roocode:read_kilocode",
        sidecars=layouts.roocode_sidecars,
    ),
    Source(
        "codebuff",
        roots=tuple(
            f"$CODEBUFF_DATA_DIR/projects | ~/.config/{channel}/projects"
            for channel in ("manicode", "manicode-dev", "manicode-staging")
        ),
        patterns=("*/chats/*/chat-messages.json", "chat-messages.json"),
        read="tokenbook.sources.codebuff:read",
        sidecars=layouts.codebuff_run_state,
    ),
    Source(
        "grok",
        roots=("$GROK_HOME/sessions | ~/.grok/sessions",),
        patterns=("*/*/updates.jsonl", "updates.jsonl"),
        read="tokenbook.sources.grok:read",
        sidecars=layouts.grok_summary,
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
