"""Where the agents with a database keep it."""

import os
from collections.abc import Callable, Iterable

from tokenbook.sources.locations.directories import listing
from tokenbook.sources.locations.layouts import above
from tokenbook.sources.locations.roots import expand
from tokenbook.sources.source import Source, write_ahead_log

OPENCODE_DATA = "$OPENCODE_DATA_DIR | $XDG_DATA_HOME/opencode | ~/.local/share/opencode"
KILO_DATA = "$KILO_DATA_DIR | $XDG_DATA_HOME/kilo | ~/.local/share/kilo"
COPILOT_HOME = "$COPILOT_HOME | ~/.copilot"
COPILOT_DATABASE = "session-store.db"
_COPILOT_EXPORT = "COPILOT_OTEL_FILE_EXPORTER_PATH"
_OPENCLAW_STATE = "$OPENCLAW_DIR/agents | $OPENCLAW_STATE_DIR/agents"
_NEWEST_MESSAGES = 4


def named_database(variable: str, folders: str) -> Callable[[], Iterable[str]]:
    """The file that a variable names, absolutely or within the data folder."""

    def paths() -> Iterable[str]:
        name = os.environ.get(variable)
        return [os.path.join(folder, name) for folder in expand(folders)] if name else []

    return paths


def opencode_sidecars(path: str) -> Iterable[str]:
    """A session's folder changes when it gains or loses a file, and only its newest are ever revised."""
    try:
        return [f"{path}{os.sep}{name}" for name in sorted(os.listdir(path))[-_NEWEST_MESSAGES:]]
    except OSError:
        return write_ahead_log(path)


def openclaw_profiles() -> Iterable[str]:
    for home in () if expand(_OPENCLAW_STATE) else expand("$OPENCLAW_HOME | ~"):
        yield from (os.path.join(home, n, "agents") for n in listing(home) if n.startswith(".openclaw-"))


def openclaw_sidecars(path: str) -> Iterable[str]:
    return write_ahead_log(path) if path.endswith(".sqlite") else ()


def copilot_export() -> Iterable[str]:
    """The telemetry file that a variable names, unless it is read together with the `otel` folder."""
    if (path := os.environ.get(_COPILOT_EXPORT)) and not any(
        os.path.isdir(os.path.join(home, "otel")) for home in expand(COPILOT_HOME)
    ):
        yield os.path.abspath(os.path.expanduser(path))


def copilot_home(path: str) -> str:
    """Of the database, of the `otel` folder, or of a telemetry file that may be anywhere."""
    folder, name = os.path.split(path)
    return folder if name in (COPILOT_DATABASE, "otel") else next(iter(expand(COPILOT_HOME)), folder)


def copilot_sessions(home: str) -> list[str]:
    folder = os.path.join(home, "session-state", "")
    return [f"{folder}{name}{os.sep}events.jsonl" for name in listing(folder)]


def copilot_telemetry(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = {
        os.path.join(at, name) for at, _, names in os.walk(path) for name in names if name.endswith(".jsonl")
    }
    if os.path.isfile(export := os.path.expanduser(os.environ.get(_COPILOT_EXPORT, ""))):
        files.add(os.path.realpath(export))
    return sorted(files)


def copilot_stores(path: str) -> list[str]:
    """Those that may hold the requests of a session's log."""
    if not path.endswith(f"{os.sep}events.jsonl"):
        return []
    home, export = above(path, 3), os.environ.get(_COPILOT_EXPORT)
    return [home + COPILOT_DATABASE, home + "otel", *([os.path.expanduser(export)] if export else [])]


def copilot_sidecars(path: str) -> Iterable[str]:
    if path.endswith(f"{os.sep}events.jsonl"):
        return ()
    home = copilot_home(path)
    database = os.path.join(home, COPILOT_DATABASE)
    others = () if path == database else (database, *copilot_telemetry(path))
    return [*write_ahead_log(database), *others, *copilot_sessions(home)]


SOURCES = (
    Source(
        "opencode",
        roots=(OPENCODE_DATA, named_database("OPENCODE_DB", OPENCODE_DATA)),
        patterns=("opencode.db", "opencode-*.db", "storage/message/*/"),
        read="tokenbook.sources.agents.opencode:read",
        title="tokenbook.sources.titles:opencode",
        version=2,
        divisible=(".db",),
        sidecars=opencode_sidecars,
    ),
    Source(
        "kilo",
        roots=(KILO_DATA, named_database("KILO_DB", KILO_DATA)),
        patterns=("kilo.db", "kilo-*.db", "opencode-*.db"),
        read="tokenbook.sources.agents.opencode:read_kilo",
        title="tokenbook.sources.titles:opencode",
        version=2,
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
        version=2,
        sidecars=write_ahead_log,
    ),
    Source(
        "copilot",
        roots=(COPILOT_HOME, copilot_export),
        patterns=("session-state/*/events.jsonl", "events.jsonl", "session-store.db", "otel/"),
        read="tokenbook.sources.agents.copilot:read",
        title="tokenbook.sources.titles:copilot",
        version=2,
        sidecars=copilot_sidecars,
        recalls=copilot_stores,
    ),
    Source(
        "openclaw",
        roots=(
            *(
                f"{_OPENCLAW_STATE} | $OPENCLAW_HOME/.{name}/agents | ~/.{name}/agents"
                for name in ("openclaw", "clawdbot", "moltbot", "moldbot")
            ),
            openclaw_profiles,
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
        version=2,
        divisible=(".sqlite",),
        sidecars=openclaw_sidecars,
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
        title="tokenbook.sources.titles:goose",
        version=2,
        divisible=(".db",),
        sidecars=write_ahead_log,
    ),
    Source(
        "hermes",
        roots=("$HERMES_HOME | ~/.hermes", "$HERMES_HOME | $LOCALAPPDATA/hermes"),
        patterns=("state.db", "profiles/*/state.db"),
        read="tokenbook.sources.agents.hermes:read",
        title="tokenbook.sources.titles:hermes",
        version=2,
        divisible=(".db",),
        sidecars=write_ahead_log,
    ),
    Source(
        "zcode",
        roots=("$ZCODE_HOME/cli/db | ~/.zcode/cli/db",),
        patterns=("db.sqlite",),
        read="tokenbook.sources.agents.zcode:read",
        version=2,
        divisible=(".sqlite",),
        sidecars=write_ahead_log,
    ),
    Source(
        "devin",
        roots=(
            "$XDG_DATA_HOME/devin/cli | ~/.local/share/devin/cli",
            "$APPDATA/devin/cli | ~/Library/Application Support/devin/cli",
        ),
        patterns=("sessions.db",),
        read="tokenbook.sources.agents.devin:read",
        divisible=(".db",),
        sidecars=write_ahead_log,
    ),
    Source(
        "zed",
        roots=(
            "$XDG_DATA_HOME/zed/threads | ~/.local/share/zed/threads",
            "$LOCALAPPDATA/Zed/threads | ~/Library/Application Support/Zed/threads",
            "~/.var/app/dev.zed.Zed/data/zed/threads",
        ),
        patterns=("threads.db",),
        read="tokenbook.sources.agents.zed:read",
        title="tokenbook.sources.titles:zed",
        sidecars=write_ahead_log,
    ),
)
