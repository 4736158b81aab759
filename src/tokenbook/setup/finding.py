"""Finds the agents' folders beside the default ones, and Claude Code's folders of settings."""

import os
import re
from collections.abc import Iterator
from os.path import realpath

from tokenbook.ledger.upkeep.known_folders import known_folders
from tokenbook.settings import Settings
from tokenbook.sources.accounts import Accounts, home_of
from tokenbook.sources.discovery import Search
from tokenbook.sources.locations.directories import listing
from tokenbook.sources.locations.roots import folders_in, own_variables, usual_roots
from tokenbook.sources.registry import all_sources
from tokenbook.sources.source import Source
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.folders import is_within
from tokenbook.usage.names import MAX_NAME, is_name

Found = dict[str, dict[str, list[str]]]  # By account and source, the folders.

_SIBLING = re.compile(r"[-_.\d].*")
_COPY = re.compile(r"(?i)(?<![a-z])(backups?|bak|old|copy|orig)(?![a-z])")


def unnamed_accounts(settings: Settings) -> Found:
    """Each keeps the name that it has in reports, because `push` remembers what to send by that name."""
    remembered, sources = known_folders(settings.values["store.path"]), all_sources(settings.source_modules)
    accounts = Accounts(settings.accounts, remembered)
    usual = [root for source in sources.values() for root in usual_roots(source, {})]
    found: Found = {}
    for source in sources.values():
        coverage = accounts.coverage(source)
        folders = {
            root: folder for root, folder in coverage.known.items() if os.path.isdir(home_of(source, root))
        }
        for root in _sibling_roots(source):
            if any(is_within(other, root) for other in usual) or accounts.coverage(source).holding(
                realpath(root)
            ):
                continue
            if folder := accounts.adopt(source, root):
                folders[root] = folder
        for root, folder in folders.items():
            home, name = home_of(source, root), folder.name
            configured = settings.accounts.get(source.name, ())
            if name == DEFAULT_ACCOUNT or any(is_within(realpath(root), realpath(at)) for at in configured):
                continue
            if not is_name(name) and folder not in remembered:
                name = re.sub(r"[\W_]+", "-", name)[-MAX_NAME:].strip("-")
            if is_name(name) and name not in settings.values["accounts"]:
                homes = found.setdefault(name, {}).setdefault(source.name, [])
                homes += [home] * (home not in homes)
    return found


def claude_settings(settings: Settings, found: Found) -> list[str]:
    """The settings file of each account, whether or not it exists yet."""
    claude = all_sources()["claude"]
    known = Accounts(settings.accounts, known_folders(settings.values["store.path"])).coverage(claude).known
    others = [home_of(claude, root) for root, folder in known.items() if folder.account != DEFAULT_ACCOUNT]
    others += [
        *settings.accounts.get("claude", ()),
        *(at for own in found.values() for at in own.get("claude", ())),
    ]
    homes = [os.path.expanduser(home) for home in ("~/.claude", *folders_in("CLAUDE_CONFIG_DIR"))]
    homes += [home for home in others if {"projects", "settings.json"} & set(listing(home))]
    files = [os.path.join(os.path.abspath(home), "settings.json") for home in homes if os.path.isdir(home)]
    return sorted({realpath(file): file for file in reversed(files)}.values(), key=files.index)


def _sibling_roots(source: Source) -> Iterator[str]:
    """Such as ~/.claude-work/projects, if it holds logs. A backup would take over what it holds too."""
    for root in usual_roots(source, {}) if own_variables(source) else ():
        if (home := home_of(source, root)) == os.path.expanduser("~"):
            continue
        parent, name = os.path.split(home)
        for other in listing(parent):
            ending = other.removeprefix(name)
            if other.startswith(name) and _SIBLING.fullmatch(ending) and not _COPY.search(ending):
                sibling = home + ending + root.removeprefix(home)
                if os.path.isdir(sibling) and Search(source, [sibling]).logs:
                    yield sibling
