"""Which projects a typed pattern stands for. They go by repository and path, not by a shown name."""

import os
import re
from fnmatch import fnmatchcase

# Logs also come from containers, other users and other systems, so any home folder is recognised.
ANY_HOME = r"(?:^|^.*?[/\\])(?i:home|users)[/\\][^/\\]+|^(?:/var)?/root"


def is_path(pattern: str) -> bool:
    return os.path.isabs(pattern) or pattern.replace("\\", "/").partition("/")[0] in (".", "..", "~")


def matches(pattern: str, path: str, repository: str) -> bool:
    """A path covers all below it. Any other pattern is whole names, in a row, of the repository or path."""
    folder = _plain(path)
    in_home = re.sub(rf"(?:^{re.escape(_home())}|{ANY_HOME})(?![^/])", "~", folder, count=1)
    if is_path(pattern):
        case = str.lower if folder[1:2] == ":" else str  # A Windows drive.
        paths = {folder, in_home} if pattern.startswith("~") else {folder}
        return bool(path) and any(
            fnmatchcase(case(f"{own}/"), case(f"{spelling}/*"))
            for spelling in _spellings(pattern, _home())
            for own in paths
        )
    names = _plain(pattern).lower()
    # The user's name is in nearly every path, so it counts only as the last, or within a longer pattern.
    whole = folder if "/" in names or in_home == "~" else in_home
    return any(fnmatchcase(f"/{own.lower()}/", f"*/{names}/*") for own in (repository, whole) if own)


def _spellings(pattern: str, home: str) -> set[str]:
    folder = os.path.expanduser(pattern)
    spellings = {_plain(folder), _plain(os.path.realpath(folder))}
    return spellings | {f"~{at.removeprefix(home)}" for at in spellings if f"{at}/".startswith(f"{home}/")}


def _home() -> str:
    return _plain(os.path.expanduser("~"))


def _plain(path: str) -> str:
    return path.replace("\\", "/").replace("[", "(").rstrip("/")  # Only * and ? are wild.
