"""Turns the roots that a source declares into paths on this machine."""

import os

from tokenbook.sources.source import Source


def expand(entry: str) -> list[str]:
    """The paths that one entry of `Source.roots` stands for."""
    for choice in entry.split(" | "):
        bases = ["~"]
        base, _, below = choice.partition("/")
        if base.startswith("$"):
            if not (value := os.environ.get(base[1:])):
                continue
            bases = [value] if os.path.exists(value) else [item.strip() for item in value.split(",")]
        elif base != "~":
            return [os.path.abspath(choice)]
        return [os.path.abspath(os.path.join(os.path.expanduser(base), below)) for base in bases if base]
    return []


def usual_roots(source: Source) -> list[str]:
    paths = (
        path for entry in source.roots for path in (expand(entry) if isinstance(entry, str) else entry())
    )
    return list(dict.fromkeys(paths))
