"""Where Claude Code and Codex keep their logs, on their own and inside other applications."""

from tokenbook.sources.source import JSON_LINES, Source

SOURCES = (
    Source(
        "claude",
        roots=(
            "$CLAUDE_CONFIG_DIR/projects | ~/.claude/projects",
            "$CLAUDE_CONFIG_DIR/transcripts | ~/.claude/transcripts",
            "$XDG_CONFIG_HOME/claude/projects | ~/.config/claude/projects",
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.agents.claude:read",
    ),
    Source(
        "codex",
        roots=(
            "$CODEX_HOME/sessions | ~/.codex/sessions",
            "$CODEX_HOME/archived_sessions | ~/.codex/archived_sessions",
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.agents.codex:read",
    ),
)
