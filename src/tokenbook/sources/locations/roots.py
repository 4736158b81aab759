"""Turns the roots that a source declares into paths on this machine."""

import os
from collections.abc import Mapping
from contextvars import ContextVar

from tokenbook.sources.source import Source

# These move the default places. Any other variable in a source's roots is the agent's own.
_OF_THE_SYSTEM = ("XDG_", "APPDATA", "LOCALAPPDATA")

_supposed: ContextVar[Mapping[str, str] | None] = ContextVar("agent's variables", default=None)


def expand(entry: str) -> list[str]:
    """The paths that one entry of `Source.roots` stands for."""
    for choice in entry.split(" | "):
        bases = ["~"]
        base, _, below = choice.partition("/")
        if base.startswith("$"):
            if not (bases := folders_in(base[1:])):
                continue
        elif base != "~":
            return [os.path.abspath(choice)]
        return [os.path.abspath(os.path.join(os.path.expanduser(base), below)) for base in bases]
    return []


def folders_in(variable: str) -> list[str]:
    supposed = _supposed.get()
    values = os.environ if supposed is None or variable.startswith(_OF_THE_SYSTEM) else supposed
    if not (value := values.get(variable)):
        return []
    return [value] if os.path.exists(value) else list(filter(None, map(str.strip, value.split(","))))


def usual_roots(source: Source, variables: Mapping[str, str] | None = None) -> list[str]:
    """In this environment, or if the agent's own variables were just these."""
    token = _supposed.set(variables)
    try:
        found = (expand(entry) if isinstance(entry, str) else entry() for entry in source.roots)
        return list(dict.fromkeys(path for paths in found for path in paths))
    finally:
        _supposed.reset(token)


def own_variables(source: Source) -> list[tuple[str, str]]:
    """Each of the agent's variables, with a path below it in which logs lie."""
    choices = (choice for entry in source.roots if isinstance(entry, str) for choice in entry.split(" | "))
    parts = (choice[1:].partition("/") for choice in choices if choice.startswith("$"))
    return [(variable, below) for variable, _, below in parts if not variable.startswith(_OF_THE_SYSTEM)]
