"""Finds a source's logs and takes their fingerprints, without opening any."""

import os
from bisect import bisect
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatch, fnmatchcase
from functools import cache, cached_property, partial
from itertools import islice
from stat import S_ISDIR, S_ISREG
from zlib import crc32

from tokenbook.sources.accounts import Accounts, Coverage, Folder
from tokenbook.sources.source import Source
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.folders import is_within

ABSENT = (FileNotFoundError, NotADirectoryError)
_WILD = frozenset("*?[")


# A log's root, fingerprint and size; a plain tuple, because a run makes one for every log. The fingerprint
# is the parser's version, then size, mtime, ctime and inode of the log, then those of each sidecar.
# A sidecar that ends in a separator stands for the logs found below it, and so costs no stat.
Found = tuple[str, str, int]


def last_written(fingerprint: str) -> int:
    """In Unix nanoseconds, of a log or any of its sidecars."""
    return max(int(stamp.split(":")[1]) for stamp in fingerprint.split() if ":" in stamp)


class Search:
    """One look for one source's logs. Paths have their links resolved, so that each file is found once."""

    def __init__(
        self, source: Source, directories: Sequence[str] = (), accounts: Accounts | None = None
    ) -> None:
        self.source = source
        self.custom = bool(directories)
        self.roots: list[str] = []
        self.coverage = Coverage({}, [], [], [])
        self.filled: list[Folder] = []  # The covered folders that hold logs.
        self._accounts = accounts = accounts or Accounts()
        self._found_under: dict[str, str] = {}  # For each log's root, the root that led to it.
        self.logs: dict[str, Found] = {}
        self.problems: list[str] = []
        self._blind_spots: tuple[str, ...] = ()
        self._listings: dict[str, set[str]] = {}
        self._folders: dict[str, str] = {}  # Each log's sidecar folder.
        self._visited: set[tuple[str, _Patterns]] = set()
        try:
            self.coverage = accounts.coverage(source)
            self.roots = [
                os.path.abspath(os.path.expanduser(d)) for d in directories
            ] or self.coverage.covered
            for root in self.roots:
                folder, before = None if self.custom else self.coverage.known[root], len(self.logs)
                # People name the agent's home as often as the folder of logs within it.
                above = "" if folder and not folder.deep else "**/"
                self._search_root(root, frozenset(above + pattern for pattern in source.patterns))
                if len(self.logs) > before:
                    holders = {holder for holder, _, _ in islice(self.logs.values(), before, None)}
                    self._found_under = dict.fromkeys(holders, root) | self._found_under
                    self.filled += [folder] if folder else []
            self._add_folders()
        except Exception as error:  # A third party's functions run here, and must not stop other sources.
            self.problems.append(f"{source.name}: the search for logs failed: {error!r}")
            self._blind_spots = ("",)

    def folder_of(self, path: str) -> Folder:
        """Of a found log. A folder that is only named on the command line has no place."""
        root = self._found_under[self.logs[path][0]]
        if not self.custom:
            return self.coverage.known[root]
        known = self.coverage.holding(path)
        account = known.account if known else self._accounts.name_of(self.source.name, root)
        return Folder(self.source.name, "", account, account)

    def covers(self, place: str, path: str) -> bool:
        """Whether a stored log, and so its history, belongs to this run's folders."""
        if self.custom:
            return any(is_within(path, root) for root in self._real_roots)
        return not self.coverage.variables or place in self._covered_places

    @cached_property
    def _real_roots(self) -> list[str]:
        return [os.path.realpath(root) for root in self.roots]

    @cached_property
    def _covered_places(self) -> set[str]:
        folders = [self.coverage.known[root] for root in self.roots]
        return {folder.place for folder in folders} | {"" for f in folders if f.name == DEFAULT_ACCOUNT}

    def missed(self, path: str) -> bool:
        """Whether the search failed where this path lies, and so says nothing about it."""
        return (path + os.sep).startswith(self._blind_spots)

    def saw_missing(self, path: str) -> bool:
        """Whether a folder above the path was listed without it. Years of deleted logs then cost no stat."""
        while path:
            path, _, name = path.rpartition(os.sep)
            if (names := self._listings.get(path)) is not None:
                return name not in names
        return False

    def listed(self, folder: str) -> bool:
        return folder in self._listings

    def look_again(self, path: str) -> None:
        with suppress(OSError):
            self._add(self.logs[path][0], path, os.stat(path))
            self._add_folders()

    def _search_root(self, root: str, patterns: frozenset[str]) -> None:
        try:
            status = os.stat(root)
        except OSError as error:
            if not isinstance(error, ABSENT):
                self._unreadable(root, error)
            return
        root = os.path.realpath(root)
        if S_ISDIR(status.st_mode):
            self._walk(root, root, _compile(patterns))
        elif S_ISREG(status.st_mode):
            self._add(os.path.dirname(root), root, status)

    def _walk(self, root: str, folder: str, patterns: "_Patterns") -> None:
        pending = [(root, folder, patterns)]
        while pending:
            root, folder, patterns = pending.pop()
            if (folder, patterns) in self._visited:
                continue
            self._visited.add((folder, patterns))
            try:
                if patterns.only_name and self._add_if_plain(root, folder + os.sep + patterns.only_name):
                    continue
                entries = list(os.scandir(folder))
            except OSError as error:
                if not isinstance(error, ABSENT):
                    self._unreadable(folder, error)
                continue
            self._listings[folder] = {entry.name for entry in entries}
            for entry in entries:
                path, holder = entry.path, root
                try:
                    if entry.is_symlink():
                        # A link's target can go missing on its own, as a root can.
                        path = os.path.realpath(path)
                        holder = path if os.path.isdir(path) else os.path.dirname(path)
                        if not os.path.exists(path) or (folder + os.sep).startswith(os.path.join(path, "")):
                            continue
                    if entry.is_file():
                        if entry.name.endswith(patterns.endings) or patterns.is_log(entry.name):
                            # On Windows `entry.stat()` has no inode, and is stale while a writer is at work.
                            self._add(holder, path, os.stat(path))
                    elif entry.is_dir() and (below := patterns.below(entry.name)):
                        if below.ends_here:
                            self._add(holder, path, os.stat(path))
                        else:
                            pending.append((holder, path, below))
                except OSError as error:
                    if not isinstance(error, ABSENT):
                        self._unreadable(path, error)

    def _add_if_plain(self, root: str, path: str) -> bool:
        """Spares the listing of a folder in which only one name can be a log."""
        if is_plain := S_ISREG((status := os.lstat(path)).st_mode):
            self._add(root, path, status)
        return is_plain

    def _add(self, root: str, path: str, status: os.stat_result) -> None:
        size = status.st_size
        fingerprint = (
            f"{self.source.version} {size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
        )
        if self.source.sidecars:
            for sidecar in self.source.sidecars(path):
                if sidecar.endswith(os.sep):
                    self._folders[path] = sidecar
                    continue
                try:
                    status = os.stat(sidecar)
                except OSError:
                    fingerprint += " -"
                else:
                    # Run as root, SQLite sets the owner of a -wal on every open, which moves its ctime.
                    changed = 0 if sidecar.endswith("-wal") else status.st_ctime_ns
                    fingerprint += f" {status.st_size}:{status.st_mtime_ns}:{changed}:{status.st_ino}"
                    size += status.st_size
        self.logs[path] = root, fingerprint, size

    def _add_folders(self) -> None:
        paths = sorted(self.logs) if self._folders else []
        for path, folder in self._folders.items():
            first = last = bisect(paths, folder)
            while last < len(paths) and paths[last].startswith(folder):
                last += 1
            if first < last:
                stamps = " ".join([self.logs[below][1].split(" ", 2)[1] for below in paths[first:last]])
                root, fingerprint, size = self.logs[path]
                self.logs[path] = root, f"{fingerprint} {crc32(stamps.encode())}", size
        self._folders.clear()

    def _unreadable(self, path: str, error: OSError) -> None:
        self.problems.append(f"{self.source.name}: cannot read {path}: {error.strerror}")
        self._blind_spots += (os.path.join(path, ""),)


class _Patterns:
    """What remains of a source's globs inside one folder."""

    def __init__(self, globs: Iterable[str]) -> None:
        names: list[str] = []
        self._anywhere: frozenset[str] = frozenset()
        self._steps: list[tuple[str, str]] = []
        self.ends_here = False
        for glob in globs:
            while glob.startswith("**/"):
                self._anywhere |= {glob}
                glob = glob[3:]
            name, slash, rest = glob.partition("/")
            if slash:
                self._steps.append((name, rest))
            elif name:
                names.append(name)
            else:
                self.ends_here = True
        is_one_name = len(names) == 1 and not (self._anywhere or self._steps) and _WILD.isdisjoint(names[0])
        self.only_name = names[0] if is_one_name else None
        # Most patterns are `*.jsonl` and the like, which need no regular expression.
        self.endings = tuple(name[1:] for name in names if name[0] == "*" and _WILD.isdisjoint(name[1:]))
        self._other_names = [name for name in names if name[1:] not in self.endings]

    def is_log(self, name: str) -> bool:
        return any(map(partial(fnmatchcase, name), self._other_names))

    def below(self, name: str) -> "_Patterns | None":
        globs = self._anywhere
        if self._steps:
            globs = globs.union([rest for step, rest in self._steps if step == "*" or fnmatch(name, step)])
        return _compile(globs) if globs else None


@cache
def _compile(globs: frozenset[str]) -> _Patterns:
    return _Patterns(globs)
