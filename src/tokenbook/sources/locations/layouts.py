"""What a log's path says: the names in it, and where its sidecars are.

Some of this runs for every log on every run, so it uses string methods: `os.path` takes five times as long.
"""

import os
import re

SEP = os.sep
_SESSION_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|^\d{13}\b"


def names_in(path: str, count: int) -> list[str]:
    """The last names of a path, the file's own last, as text that can be stored."""
    return ([""] * count + path.encode(errors="replace").decode().split(SEP))[-count:]


def session_in(name: str) -> str:
    """The session that a file or folder is named after, so that `<id> copy` is the same session."""
    found = re.search(_SESSION_ID, name)
    return found[0] if found else name


def above(path: str, levels: int = 1) -> str:
    """The folder that many levels up, ending in a separator."""
    return path.rsplit(SEP, levels)[0] + SEP
