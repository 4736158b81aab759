"""The folders of logs that are known, the account of each, and which of them a run covers."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tokenbook.sources.locations.roots import folders_in, own_variables, usual_roots
from tokenbook.sources.source import Source
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.folders import is_within

Configured = Mapping[str, Mapping[str, str]]  # By source and folder, the account that config.toml names.

_SETTINGS = ("settings.json", "config.toml", ".claude.json")


class Folder(NamedTuple):
    """One root of a source."""

    source: str
    place: str  # Its path with `~` for the home folder, which may move. "" if it is not known.
    name: str = DEFAULT_ACCOUNT  # Its account, while config.toml names none.
    account: str = DEFAULT_ACCOUNT
    deep: bool = False  # Its logs may lie at any depth.


class Coverage(NamedTuple):
    """One source's folders, by their paths."""

    known: dict[str, Folder]
    named: list[str]  # By this environment: through the agent's variables, else the default places.
    covered: list[str]
    variables: list[str]  # Those that narrow this run.

    @property
    def left_out(self) -> dict[str, Folder]:
        return {root: folder for root, folder in self.known.items() if root not in self.covered}

    def holding(self, path: str) -> Folder | None:
        """The innermost folder around a path whose links are resolved."""
        roots = sorted(
            ((os.path.realpath(root), root) for root in self.known), key=lambda pair: -len(pair[0])
        )
        return next((self.known[root] for real, root in roots if is_within(path, real)), None)


class Accounts:
    """With `everywhere`, a run covers all known folders even where an agent's variable names some."""

    def __init__(
        self,
        configured: Configured | None = None,
        remembered: Iterable[Folder] = (),
        everywhere: bool = False,
    ) -> None:
        self._configured, self._everywhere = configured or {}, everywhere
        self._folders = list(remembered)
        self._home = os.path.join(os.path.expanduser("~"), "")

    def coverage(self, source: Source) -> Coverage:
        variables = list(dict.fromkeys(name for name, _ in own_variables(source) if os.environ.get(name)))
        usual = usual_roots(source, {})
        known = {root: Folder(source.name, self._place(root)) for root in usual}
        for folder in self._folders:
            if folder.source == source.name:
                known.setdefault(self._root(folder.place), folder._replace(account=folder.name))

        chosen, shared = [], []
        if variables:
            bases = [os.path.abspath(os.path.expanduser(base)) for v in variables for base in folders_in(v)]
            for root in usual_roots(source):
                if (base := next((b for b in bases if is_within(root, b)), None)) or root not in usual:
                    self._add(known, source, root, base or root)
                    chosen.append(root)
                elif os.path.isfile(root):  # The variable moves the logs, and not this file about them.
                    shared.append(root)
        accounts = self._configured.get(source.name, {})
        for base in sorted(accounts, key=len):  # The innermost names the account.
            for root, deep in _roots_below(source, base, known):
                self._add(known, source, root, base, deep)
            for root, folder in known.items():
                if is_within(root, base) or is_within(os.path.realpath(root), os.path.realpath(base)):
                    known[root] = folder._replace(account=accounts[base])

        named = [root for root, folder in known.items() if folder.name == DEFAULT_ACCOUNT]
        if chosen:
            real = set(map(os.path.realpath, chosen))
            same = [root for root in known if os.path.realpath(root) in real]
            named = list(dict.fromkeys(same + named)) if set(same) & set(named) else same
        is_narrowed = chosen and not self._everywhere
        return Coverage(
            known, named, named + shared if is_narrowed else list(known), variables if is_narrowed else []
        )

    def adopt(self, source: Source, root: str) -> Folder | None:
        """The folder of a root that is known only from the logs stored under it, if it can be told."""
        if not os.path.exists(root) and not is_within(root, self._home):  # The home folder has moved.
            for usual in usual_roots(source, {}):
                if (place := self._place(usual)) != usual and root.endswith(place[1:]):
                    return Folder(source.name, place)
        if (home := home_of(source, root)) != root or not any(below for _, below in own_variables(source)):
            known: dict[str, Folder] = {}
            self._add(known, source, root, home)
            return known[root]
        return None

    def name_of(self, source: str, base: str) -> str:
        """The folder's last name, with its parents until no other account has it."""
        taken = {DEFAULT_ACCOUNT, source}.union(*(names.values() for names in self._configured.values()))
        taken |= {other.name for other in self._folders if not is_within(self._root(other.place), base)}
        taken = {name.lower() for name in taken}
        text = self._place(base).encode(errors="replace").decode().replace(",", " ")
        parts = [part for part in text.split(os.sep) if part] or [text]
        names = [parts[-1].lstrip("."), *("/".join(parts[-depth:]) for depth in range(2, len(parts) + 1))]
        return next((name for name in names if name and name.lower() not in taken), text)

    def _add(
        self, known: dict[str, Folder], source: Source, root: str, base: str, deep: bool = False
    ) -> None:
        if root not in known:
            real = os.path.realpath(root)
            same = (folder.name for other, folder in known.items() if os.path.realpath(other) == real)
            name = next(same, None) or self.name_of(source.name, base)
            known[root] = Folder(source.name, self._place(root), name, name, deep)
            self._folders.append(known[root])

    def _place(self, root: str) -> str:
        return f"~{os.sep}{root.removeprefix(self._home)}" if root.startswith(self._home) else root

    def _root(self, place: str) -> str:
        return self._home + place[2:] if place.startswith("~") else place


def home_of(source: Source, root: str) -> str:
    """What the agent's variable would be, for its logs to lie in `root`."""
    tails = (os.sep + os.path.normpath(below) for _, below in own_variables(source) if below)
    return root.removesuffix(next((tail for tail in tails if root.endswith(tail)), ""))


def _roots_below(source: Source, base: str, known: Iterable[str]) -> list[tuple[str, bool]]:
    """Where the agent would keep logs if one of its variables named `base`; else anywhere within it."""
    variables = {variable for variable, below in own_variables(source) if below}
    roots = [root for variable in sorted(variables) for root in usual_roots(source, {variable: base})]
    if found := [root for root in (*roots, *known) if is_within(root, base) and os.path.exists(root)]:
        return [(root, False) for root in found]
    # An agent's new home has no folder of logs yet, but other files that look like logs.
    is_home = any(os.path.exists(os.path.join(base, name)) for name in _SETTINGS)
    return [] if roots and is_home else [(base, True)]
