"""Working directories from the lists that an agent keeps for all of its sessions.

Such a list changes all the time, so as a sidecar it would have every log read again. A log's own entry
goes into its fingerprint instead, which puts this module on the path of every run.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tokenbook.sources.layouts import SEP, above, session_in

_LARGEST_LIST = 512 * 2**20
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

Entries = Iterator[tuple[Any, Any]]  # A name in a log's path, and the directory that it stands for.


def gemini_directory(path: str) -> str:
    """For `<home>/tmp/<project>/chats/...`."""
    project, chats, _ = path.rpartition(f"{SEP}chats{SEP}")
    if not chats:
        return ""
    return _listed(f"{project}{SEP}.project_root", _whole_text, "") or _listed(
        above(project, 2) + "projects.json", _gemini_projects, project.rpartition(SEP)[2]
    )


def kimi_directory(path: str) -> str:
    """For `<home>/sessions/<workspace>/<session>/...`."""
    home, sessions, below = path.rpartition(f"{SEP}sessions{SEP}")
    if not sessions or len(names := below.split(SEP)) < 3:
        return ""
    if names[2] != "agents":
        return _listed(f"{home}{SEP}kimi.json", _kimi_work_dirs, names[0].rpartition("_")[2])
    return _listed(f"{home}{SEP}workspaces.json", _kimi_workspaces, names[0]) or _listed(
        f"{home}{SEP}session_index.jsonl", _kimi_sessions, names[1]
    )


def cline_directory(path: str) -> str:
    """For `<storage>/tasks/<task>/ui_messages.json`."""
    if len(parts := path.rsplit(SEP, 3)) < 4 or parts[3] != "ui_messages.json":
        return ""
    return _listed(f"{parts[0]}{SEP}state{SEP}taskHistory.json", _cline_tasks, session_in(parts[2]))


def _listed(path: str, entries: Callable[[str], Entries], name: str) -> str:
    try:
        status = os.stat(path)
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        return _load(path, entries, stamp).get(name, "") if status.st_size <= _LARGEST_LIST else ""
    except OSError:
        return ""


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
        yield task.get("id"), task.get("cwdOnTaskInitialization")
