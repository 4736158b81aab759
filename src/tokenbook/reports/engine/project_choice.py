"""Which of the known projects a pattern chooses. A project is chosen whole, with all of its clones."""

import os
from collections.abc import Iterator, Mapping
from glob import glob

from tokenbook.reports.engine.project_names import UNATTRIBUTED, Place, Project, identify
from tokenbook.sources.names import repository_of
from tokenbook.sources.repositories import repository_on_disk
from tokenbook.usage.errors import UsageError
from tokenbook.usage.project_patterns import is_path, matches
from tokenbook.usage.spelling import some

_MOST_NAMED = 10


def covered(pattern: str, projects: Mapping[str, Project]) -> list[str]:
    """Their labels."""
    if "://" in pattern or pattern.startswith("git@"):
        pattern = repository_of(pattern)
    labels = {place: label for label, project in projects.items() for place in project.places}
    found = {place for place in labels if matches(pattern, *place)}
    if is_path(pattern) and (here := set(_on_disk(pattern))):
        # Other machines send no paths. What lies there on this disk tells which of their projects are meant.
        for project in identify([*labels, *here]).values():
            if not here.isdisjoint(project.places):
                found.update(place for place in project.places if place in labels)
    return sorted({labels[place] for place in found})


def chosen(typed: str, projects: Mapping[str, Project]) -> list[str]:
    """For --project, which also takes a folder within a repository, and at last a part of a name."""
    if typed == UNATTRIBUTED:
        return [typed] if typed in projects else []
    if is_path(typed):
        try:
            folder = typed if typed.startswith("~") else os.path.abspath(typed)
        except FileNotFoundError:
            raise UsageError(f"--project {typed} counts from the current folder, which is gone.") from None
        if typed.startswith("/") and not os.path.splitdrive(typed)[0]:
            folder = os.path.splitdrive(folder)[1].replace(os.sep, "/")  # What WSL logs has no drive.
        around = None if _is_wild(typed) else repository_on_disk(os.path.expanduser(folder))
        return sorted({*covered(folder, projects), *(covered(around.root, projects) if around else ())})
    if (whole := covered(typed, projects)) or not typed or _is_wild(typed) or "/" in typed:
        return whole
    return [
        label
        for label, project in projects.items()
        if any(matches(f"*{typed}*", _last(path), _last(remote)) for path, remote in project.places)
    ]


def ambiguity(typed: str, projects: list[Project]) -> str:
    if len(projects) < 2 or _is_wild(typed):
        return ""
    names = sorted(project.identity for project in projects)
    return f"--project {typed} selects {len(names):,} projects: {some(names, _MOST_NAMED)}."


def _is_wild(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _last(name: str) -> str:
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]


def _on_disk(pattern: str) -> Iterator[Place]:
    """The projects in the pattern's folders, and in those right below."""
    wild = os.path.expanduser(pattern).replace("[", "[[]")
    for folder in map(os.path.realpath, glob(os.path.join(wild, "")) + glob(os.path.join(wild, "*", ""))):
        if os.path.exists(os.path.join(folder, ".git")):
            yield repository_on_disk(folder) or (folder, "")
        elif matches(pattern, folder, "") and not repository_on_disk(folder):
            yield folder, ""
