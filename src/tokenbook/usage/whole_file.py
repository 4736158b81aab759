"""Writes a file that only its owner can read, whole or not at all."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_ABANDONED_SECONDS = 600


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """What was written replaces `path` when the block ends without an error. Raises OSError.

    On Linux the draft has no name until it is complete, so a kill leaves nothing behind. Where the file
    system cannot do that, a later write removes the draft.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device is not ours to replace.
        with open(path, "wb") as stream:
            yield stream
        return
    folder, name = os.path.split(path := os.path.realpath(path))
    prefix = f".{name[:50]}."  # The name may already be as long as is allowed.
    _remove_abandoned(folder, prefix)
    draft = os.path.join(folder, f"{prefix}{os.urandom(4).hex()}.tmp")
    nameless = _open_nameless(folder)
    try:
        with open(draft if nameless is None else nameless, "xb", opener=_open_private) as file:
            yield file
            file.flush()
            os.fsync(file)
            if nameless is not None:
                # Python follows the link only if it is given a descriptor, which an absolute path ignores.
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            os.remove(draft)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _open_nameless(folder: str) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return _open_private(folder, os.O_TMPFILE | os.O_WRONLY)
    return None


def _remove_abandoned(folder: str, prefix: str) -> None:
    with suppress(OSError):
        for name in filter(re.compile(re.escape(prefix) + r"[0-9a-f]{8}\.tmp").fullmatch, os.listdir(folder)):
            if os.path.getmtime(draft := os.path.join(folder, name)) < time.time() - _ABANDONED_SECONDS:
                os.remove(draft)
