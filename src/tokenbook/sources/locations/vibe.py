"""Where Mistral Vibe keeps its sessions, and which files make up one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from tokenbook.sources.locations.directories import MALFORMED, listing
from tokenbook.sources.locations.layouts import SEP, above
from tokenbook.sources.locations.roots import expand
from tokenbook.sources.source import Source

META = "meta.json"
CURRENT = "CURRENT"
_OPENING = 8192  # In bytes. The ids stand before a file's long texts.


def generation_of(folder: str) -> str:
    """The folder with the present state of the session in this one."""
    return f"{folder}generations{SEP}{_named(folder + CURRENT, 'generation')}{SEP}"


def forerunners(meta: str) -> list[str]:
    """The files that may be of the session from which a compaction or a rewind began this one."""
    if not (parent := _named(meta, "parent_session_id")):
        return []
    sessions = above(meta, 2)
    return [f"{sessions}{name}{SEP}{META}" for name in listing(sessions) if name.endswith(f"_{parent[:8]}")]


def starter(meta: str) -> list[str]:
    """The file of the session that started this one, if it is a subagent."""
    return [above(meta, 3) + META] if above(meta, 2).endswith(f"{SEP}agents{SEP}") else []


def is_subagent(folder: str) -> bool:
    return folder.split(SEP)[-2].startswith("child-")


def root_of(folder: str) -> str:
    """The folder of the session at the top of a subagent's line."""
    if not is_subagent(folder):
        return folder
    root = _named(generation_of(folder) + "projection-state.json", "rootSessionId")
    return f"{above(folder, 2)}{root}{SEP}" if root else folder


def _named(path: str, field: str) -> str:
    """An id near the start of a JSON file. Every run asks, so the file is not parsed."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        if found := re.search(rb'"%s"\s*:\s*"([\w-]{1,128})"' % field.encode(), file.read(_OPENING)):
            return found[1].decode()
    return ""


def _sidecars(path: str) -> list[str]:
    folder = above(path)
    if not path.endswith(CURRENT):
        return [folder + "messages.jsonl", *starter(path), *forerunners(path)]
    generation, journals = generation_of(folder), f"{folder}journal{SEP}"
    files = [generation + name for name in ("manifest.json", "projection-state.json", "runtime-state.json")]
    if (root := root_of(folder)) != folder:
        files.append(generation_of(root) + "runtime-state.json")
    return [*files, root + META, *(journals + name for name in listing(journals))]


def _folder_in_settings() -> Iterator[str]:
    for home in expand("$VIBE_HOME | ~/.vibe"):
        with suppress(OSError, *MALFORMED), open(f"{home}{SEP}config.toml", encoding="utf-8-sig") as file:
            if "save_dir" in (settings := file.read()):
                import tomllib

                # A relative folder lies in whichever project Vibe was started in.
                folder = os.path.expanduser(tomllib.loads(settings)["session_logging"]["save_dir"])
                if os.path.isabs(folder):
                    yield os.path.normpath(folder)


SOURCE = Source(
    "vibe",
    roots=("$VIBE_HOME/logs/session | ~/.vibe/logs/session", _folder_in_settings),
    patterns=(f"*_*/{META}", f"*_*/agents/*/{META}", f"unified/*/{CURRENT}", f"*-*/{CURRENT}"),
    read="tokenbook.sources.agents.vibe:read",
    title="tokenbook.sources.titles:vibe",
    sidecars=_sidecars,
)
