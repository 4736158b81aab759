"""Folds working directories into their repositories, and remembers them for when the folders are gone."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenbook.sources.repositories import Project, repository_on_disk, upwards, worktrees_of

if TYPE_CHECKING:
    from tokenbook.usage.records import Origin


class Projects(NamedTuple):
    by_folder: dict[tuple[str, str], Project]  # By machine and directory.
    # By machine, directory and session, the remote of a session that had another than its folder has now.
    by_session: dict[tuple[str, str, str], str]

    def of(self, machine: str, directory: str, session: str) -> Project:
        project = self.by_folder.get((machine, directory)) or Project(directory, "")
        remote = self.by_session.get((machine, directory, session))
        return Project(project.root, remote) if remote else project


def note_directories(db: sqlite3.Connection, machine: str, origins: Collection[Origin]) -> None:
    # Claude Code logs the branch `HEAD` outside a repository.
    seen = {(o.directory, o.repository, o.branch not in ("", "HEAD")) for o in origins}
    remotes = {}
    for directory, repository, has_branch in seen:
        root, remote = (not machine and repository_on_disk(directory)) or (None, None)
        remotes[directory] = remote
        is_on_disk = bool(root and os.path.isdir(directory))
        db.execute(
            "INSERT INTO directories VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
            " ON CONFLICT (machine, directory) DO UPDATE SET"
            " root = iif(?7, ?3, coalesce(root, ?3)), remote = iif(?7, ?4, coalesce(remote, ?4)),"
            " logged_remote = max(logged_remote, ?5), logged_branch = max(logged_branch, ?6)",
            (machine, directory, root, remote, repository, has_branch, is_on_disk),
        )
    # What a log says wins over what was on disk when it was first read.
    on_disk = {
        (machine, o.directory, o.session, remotes[o.directory]) for o in origins if remotes[o.directory]
    }
    logged = {(machine, o.directory, o.session, o.repository) for o in origins if o.repository}
    db.executemany("INSERT OR IGNORE INTO session_remotes VALUES (?, ?, ?, ?)", on_disk)
    db.executemany("INSERT OR REPLACE INTO session_remotes VALUES (?, ?, ?, ?)", sorted(logged))


def projects(db: sqlite3.Connection) -> Projects:
    rows = db.execute("SELECT * FROM directories").fetchall()
    spelled = _one_spelling(path for row in rows for path in row[1:3] if path)
    respelled = [(machine, spelled.get(a, a), spelled.get(b, b), *rest) for machine, a, b, *rest in rows]
    found = _folded(sorted(respelled, key=lambda row: (len(row[1]), row[1], row[4], row[5])))
    by_folder = {(machine, at): found[machine, spelled.get(at, at)] for machine, at, *_ in rows}
    by_session: dict[tuple[str, str, str], str] = {}
    for machine, directory, remote in db.execute(
        "SELECT DISTINCT machine, directory, remote FROM session_remotes"
    ).fetchall():
        if (project := by_folder.get((machine, directory))) and project.repository != remote:
            select = "SELECT session FROM session_remotes WHERE (machine, directory, remote) = (?, ?, ?)"
            sessions = db.execute(select, (machine, directory, remote))
            by_session |= {(machine, directory, session): remote for (session,) in sessions}
    return Projects(by_folder, by_session)


def _one_spelling(paths: Iterable[str]) -> dict[str, str]:
    """For Windows paths, which are logged with either slash, in any case, and with or without `\\\\?\\`."""
    plain = {}
    for path in paths:
        if found := re.fullmatch(r"(?is)(?:[\\/]{2}[?.][\\/]|/)?(?:([a-z]:)|UNC|\\)([\\/].*)", path):
            plain[path] = (found[1] or "\\").upper() + "\\" + "\\".join(re.findall(r"[^\\/]+", found[2]))
    first: dict[str, str] = {}
    for path in sorted(plain.values()):
        above = next((folder for folder in upwards(path) if folder.lower() in first), "")
        first.setdefault(path.lower(), first.get(above.lower(), "") + path[len(above) :])
    return {path: first[own.lower()] for path, own in plain.items()}


def _folded(rows: list[tuple[Any, ...]]) -> dict[tuple[str, str], Project]:
    """The rows are those of `directories`, parents first."""
    roots = {(machine, root): remote for machine, _, root, remote, *_ in rows if root}
    found: dict[tuple[str, str], Project] = {}
    worktrees: dict[str, str] | None = None
    for machine, directory, root, remote, logged_remote, logged_branch in rows:
        is_here = not machine and os.path.isabs(directory) and os.path.isdir(directory)
        if is_here or not root:
            root, remote = (not machine and repository_on_disk(directory)) or (root, remote)
        if not (root or is_here or machine):
            if worktrees is None:
                worktrees = worktrees_of({row[2] for row in rows if row[2] and not row[0]})
            root = next((worktrees[folder] for folder in upwards(directory) if folder in worktrees), root)
        if not root and not is_here:
            # The logs are the only evidence: the nearest folder above that they show to be a repository.
            start = re.sub(r"[/\\]\.(claude[/\\])?worktrees[/\\].*", "", directory)
            root = next((folder for folder in upwards(start) if (machine, folder) in roots), start)
            if logged_remote and roots.get((machine, root)) not in (None, "", logged_remote):
                root = start
            if logged_branch or logged_remote:
                roots[machine, root] = roots.get((machine, root)) or logged_remote
        found[machine, directory] = Project(root or directory, remote or logged_remote)
    return {
        (machine, directory): Project(root, roots.get((machine, root)) or repository)
        for (machine, directory), (root, repository) in found.items()
    }
