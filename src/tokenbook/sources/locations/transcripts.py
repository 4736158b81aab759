"""Where the agents that append JSON Lines keep them."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice

from tokenbook.sources.locations.directories import (
    MALFORMED,
    Entries,
    LookUp,
    awaited,
    listed,
    listing,
    look_up,
    objects,
    parsed,
)
from tokenbook.sources.locations.layouts import SEP, above, names_in
from tokenbook.sources.locations.qwen import QWEN_RUNS, is_gemini_document, runs_apart, session_sidecars
from tokenbook.sources.locations.roots import expand
from tokenbook.sources.source import JSON_LINES, Source

_ENTRIES_IN_A_LINE = 64
_GEMINI_HOME = "$GEMINI_DATA_DIR/.. | $GEMINI_CLI_HOME/.gemini | ~/.gemini"
_OUTFILE = (
    r'(?m)^(?:(?!//)[^"\n]|"[^"\n]*")*?"outfile"\s*:\s*("(?:[^"\\]|\\.)*")'  # Settings may have comments.
)


def gemini_directory(path: str) -> str:
    return look_up(_gemini_look_ups(path)) or ""


def gemini_sidecars(path: str) -> list[str]:
    """`.project_root` is one project's own, and stays as it is."""
    files = [file for file, _, _ in _gemini_look_ups(path)]
    return files[:1] if files and os.access(files[0], os.R_OK) else files


def gemini_homes() -> list[str]:
    return expand(_GEMINI_HOME)


def gemini_telemetry_files() -> Iterable[str]:
    """What the user's and each project's settings name. A relative path starts in the project."""
    for home in gemini_homes():
        usual = os.environ.get("GEMINI_TELEMETRY_OUTFILE") or _outfile(home)
        if usual and os.path.isabs(usual):
            yield usual
        for project in listed(f"{home}{SEP}projects.json", _gemini_project_list).values():
            for file in (usual, _outfile(f"{project}{SEP}.gemini")):
                if file and os.path.isfile(path := os.path.join(project, file)):
                    yield os.path.normpath(path)


def _outfile(folder: str) -> str:
    with suppress(OSError, ValueError), open(f"{folder}{SEP}settings.json", encoding="utf-8") as file:
        if '"outfile"' in (settings := file.read()) and (found := re.search(_OUTFILE, settings)):
            return os.path.expandvars(str(parsed(found[1])))
    return ""


def qwen_sidecars(path: str) -> list[str]:
    return gemini_sidecars(path) if is_gemini_document(path) else session_sidecars(path)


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


def _gemini_project_list(text: str) -> Entries:
    return ((slug, directory) for directory, slug in parsed(text)["projects"].items())


def _gemini_projects(text: str) -> Entries:
    for slug, directory in _gemini_project_list(text):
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


def grok_summary(path: str) -> str:
    return above(path) + "summary.json"


def grok_log(project: str, session: str) -> str:
    return f"{project}{session}{SEP}updates.jsonl"


def grok_sidecars(path: str) -> list[str]:
    subagents = listing(above(path) + "subagents")
    return [grok_summary(path), *(grok_log(above(path, 2), name) for name in subagents)]


def junie_session(path: str) -> str:
    """The folder may also be `<session> copy`."""
    return names_in(path, 2)[0].partition(" ")[0]


def junie_directory(path: str) -> str:
    return look_up(_junie_look_ups(path, _junie_directories)) or ""


def junie_created_at(path: str) -> str:
    return look_up(_junie_look_ups(path, _junie_starts)) or ""


def junie_sidecars(path: str) -> list[str]:
    return awaited(_junie_look_ups(path, _junie_directories))


def _junie_look_ups(path: str, entries: Callable[[str], Entries]) -> list[LookUp]:
    return [(above(path, 2) + "index.jsonl", entries, junie_session(path))]


def _junie_index(field: str, text: str) -> Entries:
    import json

    decode = json.JSONDecoder().raw_decode
    for line in text.split("\n"):
        # An entry may have been written straight after a torn one.
        for start in islice(re.finditer(r'\{\s*"', line), _ENTRIES_IN_A_LINE):
            with suppress(*MALFORMED):
                entry = decode(line, start.start())[0]
                yield entry["sessionId"], str(entry.get(field) or "")


_junie_directories, _junie_starts = partial(_junie_index, "projectDir"), partial(_junie_index, "createdAt")


def oh_my_pi_folders() -> Iterable[str]:
    """Of every profile. Under `$XDG_DATA_HOME` there is no folder `agent`."""
    usual = os.path.join(os.path.expanduser("~"), os.environ.get("PI_CONFIG_DIR") or ".omp")
    for root, below in [(usual, f"agent{SEP}"), *((root, "") for root in expand("$XDG_DATA_HOME/omp"))]:
        yield f"{root}{SEP}{below}sessions"
        for profile in listing(f"{root}{SEP}profiles"):
            yield f"{root}{SEP}profiles{SEP}{profile}{SEP}{below}sessions"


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
            oh_my_pi_folders,
        ),
        patterns=JSON_LINES,
        read="tokenbook.sources.agents.pi:read",
        title="tokenbook.sources.titles:pi",
        version=2,
    ),
    Source(
        "gemini",
        roots=("$GEMINI_DATA_DIR | $GEMINI_CLI_HOME/.gemini/tmp | ~/.gemini/tmp", gemini_telemetry_files),
        patterns=("*/chats/**/*.json", "*/chats/**/*.jsonl", "session-*.json", "session-*.jsonl"),
        read="tokenbook.sources.agents.gemini:read",
        title="tokenbook.sources.titles:gemini",
        version=2,
        sidecars=gemini_sidecars,
    ),
    Source(
        "qwen",
        roots=("$QWEN_DATA_DIR | $QWEN_RUNTIME_DIR | $QWEN_HOME | ~/.qwen", runs_apart),
        patterns=(
            "projects/**/*.jsonl",
            "tmp/*/chats/session-*.json",
            "projects/**/*.telemetry.json",
            QWEN_RUNS,
            "chats/**/*.jsonl",
            "chats/**/*.telemetry.json",
            "subagents/*/*.jsonl",
        ),
        read="tokenbook.sources.agents.qwen:read",
        title="tokenbook.sources.titles:qwen",
        version=2,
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
        title="tokenbook.sources.titles:kimi",
        version=2,
        sidecars=kimi_sidecars,
    ),
    Source(
        "grok",
        roots=("$GROK_HOME/sessions | ~/.grok/sessions",),
        patterns=("*/*/updates.jsonl", "updates.jsonl"),
        read="tokenbook.sources.agents.grok:read",
        version=2,
        sidecars=grok_sidecars,
    ),
    Source(
        "junie",
        roots=("$JUNIE_HOME/sessions | ~/.junie/sessions",),
        patterns=("*/events.jsonl", "events.jsonl"),
        read="tokenbook.sources.agents.junie:read",
        sidecars=junie_sidecars,
    ),
)
