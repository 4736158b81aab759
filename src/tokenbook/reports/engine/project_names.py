"""Which folders are one project, and what each project is called."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tokenbook.usage.folders import from_home

UNATTRIBUTED = "(unattributed)"

Place = tuple[str, str]  # A store's `project` and `repository`.


class Project(NamedTuple):
    label: str
    path: str
    repository: str
    places: list[Place]

    @property
    def identity(self) -> str:
        """Unlike the label, it does not change when another project appears."""
        return self.repository or from_home(self.path) or UNATTRIBUTED


def _folders(path: str) -> list[str]:
    # A log may come from another operating system than this one.
    return [folder for folder in path.replace("\\", "/").split("/") if folder] or [path]


def _main_path(places: list[Place], repository: str) -> str:
    """Of a repository's clones and worktrees, the one named like it, else the least deep."""
    name = repository.rpartition("/")[2].lower()
    paths = [path for path, _ in places if path]
    return min(
        paths,
        key=lambda path: (_folders(path)[-1].lower() != name, _is_sent(path), len(_folders(path)), path),
        default="",
    )


def _is_sent(path: str) -> bool:
    """Another machine names a project by its last folders only, such as `work/shop/`."""
    return path.endswith("/") and not path.startswith("/")


def _join_sent(groups: dict[Place, list[Place]]) -> None:
    """A project that was sent with no remote joins the project whose path ends so, if there is just one."""
    ending: dict[tuple[str, ...], set[Place]] = defaultdict(set)
    sent = [group for group in groups if _is_sent(group[0])]
    for group, members in groups.items() if sent else ():
        for folders in (_folders(path) for path, _ in members):
            for start in range(len(folders)):
                ending[tuple(folders[start:])].add(group)
    for group in sorted(sent, key=lambda group: -len(group[0])):
        others = [other for other in ending[tuple(_folders(group[0]))] if other != group and other in groups]
        if len(others) == 1:
            groups[others[0]] += groups.pop(group)


def identify(places: Iterable[Place]) -> dict[str, Project]:
    """Projects by label: the last folder, with parents added until no two are the same."""
    places = sorted(set(places))
    # Only some agents log the remote, so a folder's remote also holds for its usage that names none.
    remotes = {path: repository for path, repository in places if path and repository}
    groups: dict[Place, list[Place]] = defaultdict(list)
    for path, repository in places:
        remote = repository or remotes.get(path, "")
        groups["" if remote else path, remote].append((path, repository))
    _join_sent(groups)

    paths = {group: _main_path(members, group[1]) for group, members in groups.items()}
    folders = {group: _folders(path or group[1] or UNATTRIBUTED) for group, path in paths.items()}
    labels: dict[Place, str] = {}
    for depth in range(1, max(map(len, folders.values()), default=0) + 1):
        tails = {group: "/".join(parts[-depth:]) for group, parts in folders.items() if group not in labels}
        uses = Counter(tails.values())
        labels.update((group, tail) for group, tail in tails.items() if uses[tail] == 1)

    projects = {}
    for group, members in groups.items():
        label = labels.get(group) or group[1] or paths[group]
        projects[label] = Project(label, paths[group], group[1], members)
    return projects
