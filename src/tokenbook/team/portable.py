"""Names as they leave this machine: projects without their place on disk, and no home folder."""

import os
import re
from collections import Counter
from functools import cache

from msgspec.structs import asdict

from tokenbook.ledger.store.projects import Projects
from tokenbook.sources.names import repository_of
from tokenbook.sources.repositories import Project
from tokenbook.usage.project_patterns import ANY_HOME
from tokenbook.usage.records import Origin

MAX_TEXT = 512

_ANY_DASHED_HOME = r"(?:\w-)?-(?:home|Users)-[^-]+"


class Portable:
    """`projects` are this machine's."""

    def __init__(self, projects: Projects) -> None:
        home = os.path.expanduser("~")
        homes = sorted(
            {home.rstrip("/\\"), os.path.realpath(home).rstrip("/\\")} - {""}, key=len, reverse=True
        )
        own = [f"^.*?{re.escape(home)}" for home in homes]
        self._home = re.compile(rf"(?:{'|'.join([*own, ANY_HOME])})(?![^/\\])", re.DOTALL)
        # Claude Code and pi name a project's log folder after its path, with dashes.
        dashed = [re.escape(re.sub(r"\W", "-", home)) for home in homes]
        self._dashed_home = re.compile(f"^-?(?:{'|'.join([*dashed, _ANY_DASHED_HOME])})(?![^-])")
        self.text = cache(self._text)
        self.origin = cache(self._origin)
        self._projects = projects
        self._names = self._named(set(projects.by_folder.values()))

    def place(self, directory: str, session: str = "", logged_repository: str = "") -> tuple[str, str]:
        """A working directory's project and repository."""
        project = self._projects.of("", directory, session)
        if ("", directory) not in self._projects.by_folder:
            project = Project(directory, logged_repository)
        if project not in self._names:
            self._names |= self._named({project})
        return self._names[project]

    def _origin(self, origin: Origin) -> Origin:
        project, repository = self.place(origin.directory, origin.session, origin.repository)
        names = {name: self.text(value) for name, value in asdict(origin).items()}
        return Origin(**names | {"directory": project, "repository": repository})

    def _text(self, text: str) -> str:
        """A local model, for one, can be named by its path."""
        if os.path.isabs(text) or "\\" in text or "=/" in text or ":/" in text or "//" in text:
            text = self._home.sub("~", text, count=1)
        return text[:MAX_TEXT].replace("\0", "\ufffd")

    def _named(self, projects: set[Project]) -> dict[Project, tuple[str, str]]:
        """The repository, or else the last folder, with parents added until no two are the same."""
        # What came back from a bundle has its name already, and must not change those of the others.
        sent = [p for p in projects if p.root.endswith("/") and not os.path.isabs(p.root)]
        names = {p: (self._folder(self._folders(p.root)), self.text(p.repository)) for p in sent}
        folders = {project: self._folders(project.root) for project in projects if project not in names}
        for project, parts in folders.items():
            if remote := project.repository:
                remote = repository_of(remote) if "@" in remote or "://" in remote else remote
                own = [last for last in parts[-1:] if last not in ("~", remote.rpartition("/")[2])]
                names[project] = self._folder([remote, *own]), self.text(remote)
        depth = 0
        while unnamed := [project for project in folders if project not in names]:
            depth += 1
            uses = Counter(tuple(folders[project][-depth:]) for project in folders)
            for project in unnamed:
                if uses[tuple(tail := folders[project][-depth:])] == 1 or not tail:
                    names[project] = self._folder(tail), ""
                elif depth >= len(folders[project]):
                    names[project] = self._folder(tail if tail[0] == "~" else ["", *tail]), ""
        return names

    def _folders(self, path: str) -> list[str]:
        path = self._dashed_home.sub("~", self._home.sub("~", path, count=1))
        return [folder for folder in re.split(r"[/\\]", path) if folder] or ([""] if path else [])

    def _folder(self, parts: list[str]) -> str:
        # With the closing slash, the receiver's ledger never takes one project for a folder of another.
        return self.text("/".join(parts)) + "/" if parts else ""
