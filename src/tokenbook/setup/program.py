"""How to start this tokenbook, on this ledger, from an environment that has nothing set."""

import os
import shlex
import sys
from typing import NamedTuple

from tokenbook.settings import Settings
from tokenbook.usage.errors import TokenbookError


class Program(NamedTuple):
    words: list[str]
    variables: dict[str, str]

    def in_shell(self, command: str) -> str:
        if sys.platform == "win32":  # Claude Code's shell there takes a backslash for an escape.
            return shlex.join([*(word.replace("\\", "/") for word in self.words), command])
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*assignments, shlex.join([*self.words, command])])


def this_program(settings: Settings) -> Program:
    _refuse_a_cache(os.path.dirname(sys.prefix))
    # A link such as ~/.local/bin/tokenbook outlives upgrades, so it is not resolved.
    script = os.path.abspath(sys.argv[0])
    is_script = os.path.basename(script) == "tokenbook" and os.access(script, os.X_OK)
    words = [script] if is_script else [sys.executable, "-P", "-m", "tokenbook"]

    folders = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", *(["HOME"] if _has_another_home() else [])]
    variables = {name: os.path.abspath(os.environ[name]) for name in folders if os.environ.get(name)}
    if os.environ.get("TOKENBOOK_STORE_PATH"):
        variables["TOKENBOOK_STORE_PATH"] = settings.values["store.path"]
    if os.environ.get("TOKENBOOK_STORE"):
        variables["TOKENBOOK_STORE"] = "1"
    if settings.source_modules and (path := os.environ.get("PYTHONPATH")):
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
    for text in (*words, *variables.values()):
        if not text.isprintable():
            raise TokenbookError(f"A scheduler cannot be given the path {text!r}.")
    return Program(words, variables)


def _has_another_home() -> bool:
    """Than the one that a scheduler sets."""
    if sys.platform == "win32":
        return False
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_dir != os.environ.get("HOME")
    except KeyError:
        return True


def _refuse_a_cache(folder: str) -> None:
    if os.path.exists(os.path.join(folder, "CACHEDIR.TAG")):
        raise TokenbookError(
            f"This tokenbook runs from the cache {folder}, which may be emptied at any time. "
            "Install it first, with `uv tool install` or `pipx install`."
        )
    if (parent := os.path.dirname(folder)) != folder:
        _refuse_a_cache(parent)
