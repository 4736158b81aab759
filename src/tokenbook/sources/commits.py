"""The user's own commits in a repository, by asking git."""

import os
import re
import subprocess
import time
from collections.abc import Iterable
from typing import NamedTuple

SECONDS = 20  # For each project.

# A repository can come from anyone, and its config can name programs: to check a signature, to turn a file
# into text, to page, to watch files, or to fetch what a partial clone lacks.
_GIT = ("git", "--no-pager", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0"}
_LOG = (
    "log", "--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-notes", "--no-color",
    "--submodule=short", "--no-merges", "--root", "--no-relative", "--find-renames", "--numstat",
    "--encoding=UTF-8", "--format=%x00%at %ct %s", "--no-use-mailmap", "--fixed-strings",
    "--regexp-ignore-case", "--ignore-missing", "HEAD", "--branches", "--remotes",
)  # fmt: skip
# Set inside a hook, they would make every project the same repository.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE")


class Commit(NamedTuple):
    at: int  # When it was committed, in milliseconds.
    added: int
    removed: int


class UncountedError(Exception):
    """Why a project's commits cannot be counted."""


def own_commits(folders: Iterable[str], since: int) -> list[Commit]:
    """In the clones and worktrees of one project, from a time in milliseconds on."""
    deadline = time.monotonic() + SECONDS
    logs, failure = [], UncountedError("no repository on this disk")
    for root in folders:
        try:
            if os.path.isabs(root) and os.path.exists(os.path.join(root, ".git")):
                logs.append(_log(root, since, deadline))
        except UncountedError as error:
            if time.monotonic() >= deadline:
                raise
            failure = error
    if not logs:
        raise failure
    commits: dict[tuple[str, str, str], Commit] = {}
    for written, committed, subject, files in re.findall(r"\0(\d+) (\d+) (.*)([^\0]*)", "".join(logs)):
        counts = re.findall(r"(?m)^(\d+)\t(\d+)\t", files)  # A binary file has dashes.
        commit = Commit(int(committed) * 1000, *(sum(int(n[side]) for n in counts) for side in (0, 1)))
        key = written, subject, files.strip()  # What a rebase or a cherry-pick keeps.
        commits[key] = min(commit, commits.get(key, commit))
    return list(commits.values())


def _log(root: str, since: int, deadline: float) -> str:
    if not (address := _git(root, deadline, "config", "--default=", "user.email").strip()):
        raise UncountedError("git's user.email is not set")
    return _git(root, deadline, *_LOG, f"--author=<{address}>", f"--max-age={since // 1000}", "--")


def _git(root: str, deadline: float, *words: str) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    try:
        done = subprocess.run(
            [*_GIT, "-C", root, *words],
            env=inherited | _NO_FETCH,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=deadline - time.monotonic(),
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UncountedError(f"git took over {SECONDS} seconds") from None
    except OSError as error:
        raise UncountedError(f"git cannot be run: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UncountedError(f"git failed: {said.removeprefix('fatal: ')}")
    return done.stdout.decode(errors="replace")
