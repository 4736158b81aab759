"""Where the agents that rewrite whole JSON files keep them."""

from tokenbook.sources.locations.directories import Entries, LookUp, awaited, look_up, objects, parsed
from tokenbook.sources.locations.editors import editor_storage
from tokenbook.sources.locations.layouts import SEP, above
from tokenbook.sources.source import Source

TASKS = ("*/ui_messages.json",)


def cline_directory(path: str) -> str:
    return look_up(_cline_look_ups(path)) or ""


def cline_sidecars(path: str) -> list[str]:
    return cline_sidecar(path) + awaited(_cline_look_ups(path))


def _cline_look_ups(path: str) -> list[LookUp]:
    """For `<storage>/tasks/<task>/ui_messages.json`. The folder may also be `<task> copy`."""
    if len(parts := path.rsplit(SEP, 3)) < 4 or parts[3] != "ui_messages.json":
        return []
    return [(f"{parts[0]}{SEP}state{SEP}taskHistory.json", _cline_tasks, parts[2].partition(" ")[0])]


def _cline_tasks(text: str) -> Entries:
    for task in objects(parsed(text)):
        yield task.get("id"), task.get("cwdOnTaskInitialization") or ""


def droid_transcript(path: str) -> list[str]:
    return [path.removesuffix(".settings.json") + ".jsonl"]


def cline_sidecar(path: str) -> list[str]:
    if path.endswith(".messages.json"):
        # A subagent has no manifest, and lies in its parent's folder.
        folder = above(path)
        own, parents = path.removesuffix(".messages.json"), folder + folder.split(SEP)[-2]
        return [f"{name}.json" for name in dict.fromkeys((own, parents))]
    return [above(path) + "task_metadata.json"]


def roocode_sidecars(path: str) -> list[str]:
    folder = above(path)
    return [folder + "api_conversation_history.json", folder + "history_item.json"]


def codebuff_run_state(path: str) -> list[str]:
    return [above(path) + "run-state.json"]


SOURCES = (
    Source(
        "droid",
        roots=("$DROID_SESSIONS_DIR | $FACTORY_HOME_OVERRIDE/.factory/sessions | ~/.factory/sessions",),
        patterns=("**/*.settings.json",),
        read="tokenbook.sources.agents.droid:read",
        title="tokenbook.sources.titles:droid",
        version=2,
        sidecars=droid_transcript,
    ),
    Source(
        "amp",
        roots=("$AMP_DATA_DIR/threads | $XDG_DATA_HOME/amp/threads | ~/.local/share/amp/threads",),
        patterns=("T-*.json",),
        read="tokenbook.sources.agents.amp:read",
        title="tokenbook.sources.titles:amp",
        version=2,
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
        title="tokenbook.sources.titles:cline",
        version=2,
        sidecars=cline_sidecars,
    ),
    Source(
        "roocode",
        roots=(editor_storage("rooveterinaryinc.roo-cline", "tasks"),),
        patterns=TASKS,
        read="tokenbook.sources.agents.roocode:read",
        version=2,
        sidecars=roocode_sidecars,
    ),
    Source(
        "kilocode",
        roots=(editor_storage("kilocode.kilo-code", "tasks"),),
        patterns=TASKS,
        read="tokenbook.sources.agents.roocode:read_kilocode",
        version=2,
        sidecars=roocode_sidecars,
    ),
    Source(
        "codebuff",
        roots=tuple(
            f"$CODEBUFF_DATA_DIR/projects | ~/.config/{channel}/projects"
            for channel in ("manicode", "manicode-dev", "manicode-staging")
        ),
        patterns=("*/chats/*/chat-messages.json", "chat-messages.json"),
        read="tokenbook.sources.agents.codebuff:read",
        version=2,
        sidecars=codebuff_run_state,
    ),
    Source(
        "augment",
        roots=("~/.augment",),
        # Never `*.json`: below a folder named with --source-dir, that would match the login.
        patterns=("sessions/*.json", "????????-????-????-????-*.json"),
        read="tokenbook.sources.agents.augment:read",
        title="tokenbook.sources.titles:augment",
    ),
)
