"""Which projects a typed pattern stands for. They go by repository and path, not by a shown name."""

import os
from fnmatch import fnmatchcase


def is_path(pattern: str) -> bool:
    return os.path.isabs(pattern) or pattern.replace("\\", "/").partition("/")[0] in (".", "..", "~")


def matches(pattern: str, path: str, repository: str) -> bool:
    """A path covers all below it. Any other pattern is whole names of the repository, or the path's last."""
    if is_path(pattern):
        folder = os.path.expanduser(pattern)
        spellings = {_plain(folder), _plain(os.path.realpath(folder))}
        return any(fnmatchcase(f"{_plain(path)}/", f"{spelling}/*") for spelling in spellings)
    names = _plain(pattern).lower()
    return fnmatchcase(f"/{repository}/", f"*/{names}/*") or fnmatchcase(
        f"/{_plain(path).lower()}", f"*/{names}"
    )


def _plain(path: str) -> str:
    return path.replace("\\", "/").replace("[", "(").rstrip("/")  # Only * and ? are wild.
