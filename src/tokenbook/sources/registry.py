"""Every built-in source, and those that the config file names."""

from collections.abc import Sequence
from importlib import import_module

from tokenbook.sources.locations import databases, directories, layouts
from tokenbook.sources.locations.editors import editor_storage
from tokenbook.sources.locations.roots import pi_session_setting
from tokenbook.sources.source import Source, write_ahead_log
from tokenbook.usage.errors import TokenbookError

JSON_LINES = ("**/*.jsonl", "**/*.jsonl.zst")
OPENCODE_DATA = "$OPENCODE_DATA_DIR | $XDG_DATA_HOME/opencode | ~/.local/share/opencode"
KILO_DATA = "$KILO_DATA_DIR | $XDG_DATA_HOME/kilo | ~/.local/share/kilo"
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
        sidecars=directories.gemini_sidecars,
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
        sidecars=directories.qwen_sidecars,
    ),
    Source(
        "droid",
        roots=("$DROID_SESSIONS_DIR | ~/.factory/sessions",),
        patterns=("**/*.settings.json",),
        read="tokenbook.sources.agents.droid:read",
        sidecars=layouts.droid_transcript,
    ),
    Source(
        "amp",
        roots=("$AMP_DATA_DIR/threads | $XDG_DATA_HOME/amp/threads | ~/.local/share/amp/threads",),
        patterns=("T-*.json",),
        read="tokenbook.sources.agents.amp:read",
    ),
    Source(
        "kimi",
        roots=(
            "$KIMI_DATA_DIR/sessions | $KIMI_SHARE_DIR/sessions | ~/.kimi/sessions",
            "$KIMI_DATA_DIR/sessions | $KIMI_CODE_HOME/sessions | ~/.kimi-code/sessions",
        ),
        patterns=("**/wire.jsonl",),
        read="tokenbook.sources.agents.kimi:read",
        sidecars=directories.kimi_sidecars,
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
        read="tokenbook.sources.agents.cline:read",
        sidecars=directories.cline_sidecars,
    ),
    Source(
        "roocode",
        roots=(editor_storage("rooveterinaryinc.roo-cline", "tasks"),),
        patterns=TASKS,
        read="tokenbook.sources.agents.roocode:read",
        sidecars=layouts.roocode_sidecars,
    ),
    Source(
        "kilocode",
        roots=(editor_storage("kilocode.kilo-code", "tasks"),),
        patterns=TASKS,
        read="tokenbook.sources.agents.roocode:read_kilocode",
        sidecars=layouts.roocode_sidecars,
    ),
    Source(
        "codebuff",
        roots=tuple(
            f"$CODEBUFF_DATA_DIR/projects | ~/.config/{channel}/projects"
            for channel in ("manicode", "manicode-dev", "manicode-staging")
        ),
        patterns=("*/chats/*/chat-messages.json", "chat-messages.json"),
        read="tokenbook.sources.agents.codebuff:read",
        sidecars=layouts.codebuff_run_state,
    ),
    Source(
        "grok",
        roots=("$GROK_HOME/sessions | ~/.grok/sessions",),
        patterns=("*/*/updates.jsonl", "updates.jsonl"),
        read="tokenbook.sources.agents.grok:read",
        sidecars=layouts.grok_summary,
    ),
    Source(
        "opencode",
        roots=(OPENCODE_DATA, databases.named_database("OPENCODE_DB", OPENCODE_DATA)),
        patterns=("opencode.db", "opencode-*.db", "storage/message/*/"),
        read="tokenbook.sources.agents.opencode:read",
        divisible=(".db",),
        sidecars=databases.opencode_sidecars,
    ),
    Source(
        "kilo",
        roots=(KILO_DATA, databases.named_database("KILO_DB", KILO_DATA)),
        patterns=("kilo.db", "kilo-*.db", "opencode-*.db"),
        read="tokenbook.sources.agents.opencode:read_kilo",
        divisible=(".db",),
        sidecars=write_ahead_log,
    ),
    Source(
        "antigravity",
        roots=(
            "$ANTIGRAVITY_DATA_DIR/conversations | ~/.config/antigravity/conversations",
            *(
                f"$ANTIGRAVITY_DATA_DIR/conversations | ~/.gemini/antigravity{edition}/conversations"
                for edition in ("-cli", "", "-ide", "-backup", "-acp")
            ),
        ),
        patterns=("**/*.db",),
        read="tokenbook.sources.agents.antigravity:read",
        sidecars=write_ahead_log,
    ),
    Source(
        "copilot",
        roots=(databases.COPILOT_HOME, databases.copilot_export),
        patterns=("session-state/*/events.jsonl", "events.jsonl", "session-store.db", "otel/"),
        read="tokenbook.sources.agents.copilot:read",
        sidecars=databases.copilot_sidecars,
        recalls=databases.copilot_stores,
    ),
    Source(
        "openclaw",
        roots=tuple(
            f"$OPENCLAW_DIR/agents | $OPENCLAW_STATE_DIR/agents | ~/.{name}/agents"
            for name in ("openclaw", "clawdbot", "moltbot", "moldbot")
        ),
        patterns=(
            "*/agent/openclaw-agent.sqlite",
            "*/agent/codex-home/*sessions/**/*.jsonl",
            "*/sessions/*.jsonl",
            "*/sessions/*.jsonl.zst",
            "*/sessions/*.jsonl.reset.*",
            "*/sessions/*.jsonl.deleted.*",
            "*/sessions/cold/*.jsonl.zst",
            "*/session-sqlite-import-archive/*.jsonl*.imported-*",
        ),
        read="tokenbook.sources.agents.openclaw:read",
        divisible=(".sqlite",),
        sidecars=databases.openclaw_sidecars,
    ),
    Source(
        "goose",
        roots=(
            "$GOOSE_PATH_ROOT/data/sessions | $XDG_DATA_HOME/goose/sessions | ~/.local/share/goose/sessions",
            "$GOOSE_PATH_ROOT/data/sessions | $APPDATA/Block/goose/data/sessions"
            " | ~/.local/share/Block/goose/sessions",
            "$GOOSE_PATH_ROOT/data/sessions | ~/Library/Application Support/goose/sessions",
        ),
        patterns=("sessions.db",),
        read="tokenbook.sources.agents.goose:read",
        divisible=(".db",),
        sidecars=write_ahead_log,
    ),
    Source(
        "hermes",
        roots=("$HERMES_HOME | ~/.hermes", "$HERMES_HOME | $LOCALAPPDATA/hermes"),
        patterns=("state.db", "profiles/*/state.db"),
        read="tokenbook.sources.agents.hermes:read",
        divisible=(".db",),
        sidecars=write_ahead_log,
    ),
    Source(
        "zcode",
        roots=("$ZCODE_HOME/cli/db | ~/.zcode/cli/db",),
        patterns=("db.sqlite",),
        read="tokenbook.sources.agents.zcode:read",
        divisible=(".sqlite",),
        sidecars=write_ahead_log,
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
