"""Working directories from the lists that an agent keeps for all of its sessions.

Such a list changes all the time, so as a sidecar of every log it would have them all read again. But an
entry keeps its directory. So a list is a sidecar only of the logs that it has no entry for, and a
fingerprint changes when an entry comes or goes. This puts the module on the path of every run.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tokenbook.sources.locations.layouts import SEP, above, cline_sidecar, kimi_state

_LARGEST_LIST = 512 * 2**20
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

Entries = Iterator[tuple[Any, Any]]  # A name in a log's path, and the directory that it stands for.
LookUp = tuple[str, Callable[[str], Entries], str]  # A list's path, what reads it, and the name to look for.


def gemini_directory(path: str) -> str:
    return _find(_gemini_look_ups(path)) or ""


def gemini_sidecars(path: str) -> list[str]:
    """`.project_root` is one project's own, and stays as it is."""
    files = [file for file, _, _ in _gemini_look_ups(path)]
    return files[:1] if files and os.access(files[0], os.R_OK) else files


def qwen_sidecars(path: str) -> list[str]:
    return gemini_sidecars(path) if path.endswith(".json") else []


def kimi_directory(path: str) -> str:
    return _find(_kimi_look_ups(path)) or ""


def kimi_sidecars(path: str) -> list[str]:
    return kimi_state(path) + _awaited(_kimi_look_ups(path))


def cline_directory(path: str) -> str:
    return _find(_cline_look_ups(path)) or ""


def cline_sidecars(path: str) -> list[str]:
    return cline_sidecar(path) + _awaited(_cline_look_ups(path))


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


def _cline_look_ups(path: str) -> list[LookUp]:
    """For `<storage>/tasks/<task>/ui_messages.json`. The folder may also be `<task> copy`."""
    if len(parts := path.rsplit(SEP, 3)) < 4 or parts[3] != "ui_messages.json":
        return []
    return [(f"{parts[0]}{SEP}state{SEP}taskHistory.json", _cline_tasks, parts[2].partition(" ")[0])]


def _awaited(look_ups: list[LookUp]) -> list[str]:
    return [file for file, _, _ in look_ups] if _find(look_ups) is None else []


def _find(look_ups: list[LookUp]) -> str | None:
    """None without an entry, and "" for an entry that names no directory."""
    for file, entries, name in look_ups:
        try:
            status = os.stat(file)
            stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
            if status.st_size <= _LARGEST_LIST and name in (listed := _load(file, entries, stamp)):
                return listed[name]
        except OSError:
            continue
    return None


@lru_cache(maxsize=256)
def _load(path: str, entries: Callable[[str], Entries], stamp: tuple[int, ...]) -> dict[str, str]:
    with open(path, "rb") as file:
        text = file.read().decode(errors="replace").removeprefix("\ufeff")
    directories = {}
    with suppress(*_MALFORMED):  # The totals lack nothing without it.
        for name, directory in entries(text):
            if isinstance(name, str) and isinstance(directory, str):
                directories[name] = directory.encode(errors="replace").decode()
    return directories


def _json(text: str) -> Any:
    import json

    return json.loads(text)


def _objects(values: Iterable[Any]) -> Iterator[dict[str, Any]]:
    return (value for value in values if isinstance(value, dict))


def _digest(algorithm: str, directory: object) -> str:
    import hashlib

    return hashlib.new(algorithm, str(directory).encode(errors="replace"), usedforsecurity=False).hexdigest()


def _whole_text(text: str) -> Entries:
    yield "", text.strip()


def _gemini_projects(text: str) -> Entries:
    for directory, slug in _json(text)["projects"].items():
        yield slug, directory
        yield _digest("sha256", directory), directory  # The folder's name in older builds.


def _kimi_work_dirs(text: str) -> Entries:
    for entry in _objects(_json(text)["work_dirs"]):
        yield _digest("md5", entry.get("path")), entry.get("path")


def _kimi_workspaces(text: str) -> Entries:
    for name, workspace in _json(text)["workspaces"].items():
        yield name, isinstance(workspace, dict) and workspace.get("root")


def _kimi_sessions(text: str) -> Entries:
    for line in text.split("\n"):
        with suppress(*_MALFORMED):
            entry = _json(line)
            yield entry["sessionId"], entry["workDir"]


def _cline_tasks(text: str) -> Entries:
    for task in _objects(_json(text)):
        yield task.get("id"), task.get("cwdOnTaskInitialization") or ""
