"""Reads and writes the user's texts, byte for byte: files, and the crontab."""

import os
import re
import shlex
import stat
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.whole_file import whole_file

CRONTAB = "crontab"  # In place of a path.

_PATIENCE_SECONDS = 30


def as_typed(command: Sequence[str]) -> str:
    """For this system's shell. cmd.exe knows only double quotes."""
    if sys.platform != "win32":
        return shlex.join(command)
    return " ".join(word if re.fullmatch(r"[\w./:\\-]+", word) else f'"{word}"' for word in command)


def run(command: Sequence[str], given: bytes = b"") -> bytes:
    try:
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            env={**os.environ, "LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TokenbookError(f"Cannot run {command[0]}: {error}") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split()) or f"status {done.returncode}"
        raise TokenbookError(f"`{as_typed(command)}` failed: {said}")
    return done.stdout


def read(place: str) -> str | None:
    """None if it does not exist."""
    if place == CRONTAB:
        try:
            content = run(["crontab", "-l"])
        except TokenbookError as error:
            # Taking any other failure for an empty crontab would overwrite the real one.
            if "no crontab for" in str(error) or "can't open" in str(error):
                return None
            raise
    elif not os.path.exists(place):
        return None
    else:
        with open(place, "rb") as file:
            content = file.read()
    return content.decode(errors="surrogateescape")


def write(place: str, text: str | None) -> None:
    """None removes it. A symbolic link stays a link, and a failure leaves the file as it was."""
    content = (text or "").encode(errors="surrogateescape")
    if place == CRONTAB:
        run(["crontab", "-r" if text is None else "-"], content)
        return
    path = os.path.realpath(place)
    if text is None:
        os.remove(path)
        return
    status = os.stat(path) if os.path.exists(path) else None
    if status and not (status.st_mode & 0o200 and os.access(path, os.W_OK)):
        raise TokenbookError(f"{place} is read-only.")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with whole_file(path) as file:
        file.write(content)
        if status and sys.platform != "win32":
            with suppress(PermissionError):
                os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))


def missing_folders(place: str) -> list[str]:
    """Those that writing it would make, innermost first."""
    folder = os.path.dirname(os.path.realpath(place))
    return [] if place == CRONTAB or os.path.exists(folder) else [folder, *missing_folders(folder)]
