"""The git repositories around folders on this disk, read from their files."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tokenbook.sources.names import repository_of


class Project(NamedTuple):
    root: str
    repository: str


def repository_on_disk(directory: str) -> Project | None:
    """The repository around a folder. For a worktree, that is the repository it was made from."""
    if not os.path.isabs(directory) or directory.startswith(("//", "\\\\")):
        return None  # A log must not make us contact a network share.
    try:  # A repository that is also reached through a link is still one.
        directory, home = os.path.realpath(directory), os.path.realpath(os.path.expanduser("~"))
    except ValueError:
        return None  # No file has such a name.
    for folder in upwards(directory):
        if not os.path.isabs(folder):  # `C:` alone is the current folder on that drive.
            folder += os.sep
        marker = os.path.join(folder, ".git")
        if folder == home and folder != directory:
            break  # A home folder kept in git is not every project within it.
        if not os.path.exists(marker):
            continue
        if os.path.isfile(marker):
            marker = os.path.join(folder, _text(marker).removeprefix("gitdir:").strip())
            if common := _text(os.path.join(marker, "commondir")).strip():  # A submodule has none.
                marker = os.path.normpath(os.path.join(marker, common))
                folder = os.path.dirname(marker) if os.path.basename(marker)[:1] == "." else marker
        config = _text(os.path.join(marker, "config"))
        remotes = dict(re.findall(r'\[remote "(.*)"\][^\[]*?\burl\s*=\s*"?([^\s"]+)', config))
        return Project(folder, repository_of(remotes.get("origin") or next(iter(remotes.values()), "")))
    return None


def worktrees_of(roots: Iterable[str]) -> dict[str, str]:
    """Each worktree's repository. Git goes on listing one whose folder was deleted behind its back."""
    found = {}
    for root in sorted(roots):
        listing = os.path.join(root, ".git", "worktrees")
        for name in os.listdir(listing) if os.access(listing, os.R_OK) and os.path.isdir(listing) else ():
            if marker := _text(os.path.join(listing, name, "gitdir")).strip():
                found[os.path.dirname(os.path.normpath(os.path.join(listing, name, marker)))] = root
    return found


def upwards(folder: str) -> Iterator[str]:
    """Logs can come from another system, so both kinds of slash separate."""
    while folder:
        yield folder
        folder = folder[: max(folder.rfind("/"), folder.rfind("\\"), 0)]


def _text(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(2**20)
    except OSError:
        return ""
