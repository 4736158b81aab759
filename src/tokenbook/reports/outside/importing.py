"""Adds files to the ledger, lists them, and takes one out again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

from msgspec.structs import replace

from tokenbook import settings
from tokenbook.ledger import access as ledger_access
from tokenbook.ledger.imports import register
from tokenbook.ledger.imports.register import Entry
from tokenbook.ledger.sharing import exchange
from tokenbook.ledger.upkeep.backup import back_up
from tokenbook.pricing import Prices
from tokenbook.reports.engine import backups
from tokenbook.reports.engine.dates import Zone
from tokenbook.reports.engine.opening import Access, ledger_scope, required_ledger
from tokenbook.reports.engine.values import SCHEMA
from tokenbook.reports.outside.recognizing import BACKUP, BUNDLE, Given, recognize
from tokenbook.team import machines
from tokenbook.usage import times
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.spelling import did_you_mean


class Changed(TypedDict):
    """Reports and exports are measured in tokens, backups and bundles in what they hold."""

    id: str
    file: str
    kind: str
    title: str
    tokens: int | None  # Added, or taken out.
    skipped_tokens: int | None
    events: int | None
    calls: int | None
    statements: int | None
    note: str


class Listed(TypedDict):
    id: str
    file: str
    kind: str
    title: str
    imported: datetime


class Imports(TypedDict):
    schema: int
    report: str
    action: str  # "add", "undo" or "list".
    dry_run: bool
    rows: list[Any]


class Importer:
    def __init__(self, access: Access, *, dry_run: bool) -> None:
        self._settings, self._dry_run = settings.load(), dry_run
        self._ledger = required_ledger(self._settings, "import")
        self._scope = ledger_scope(self._settings, Prices(self._settings.prices), access)
        self._sources = [source.name for source in self._scope.sources]
        self.rows: list[Any] = []  # What has been done, also if a later file fails.

    def report(self, action: str) -> Imports:
        return {
            "schema": SCHEMA,
            "report": "import",
            "action": action,
            "dry_run": self._dry_run,
            "rows": self.rows,
        }

    def add(self, paths: Sequence[str], timezone: str | None, agent: str | None) -> None:
        if agent is not None and agent not in self._sources:
            raise UsageError(f"Unknown source {agent!r}.{did_you_mean(agent, self._sources)}")
        zone = Zone(timezone) if timezone else None
        files = [recognize(os.path.expanduser(path), self._sources, zone, agent) for path in paths]
        with self._ledger_to_change() as ledger:
            ledger_access.collect(self._scope._replace(ledger=ledger))
            # These hold logs, so they go first: what the others add is then told rightly.
            for given in files:
                if given.content is None:
                    self.rows.append(self._merge(ledger, given))
            with register.opened(ledger) as imports:
                rows = [self._add(imports, given) for given in files if given.content is not None]
            self.rows += rows

    def _add(self, imports: register.Register, given: Given) -> Changed:
        entry = _entry(given)
        added = max(imports.add(entry, given.content), 0) if given.tokens else 0
        return {
            **_changed(entry),
            "tokens": added,
            "skipped_tokens": max(given.tokens - added, 0),
            "note": given.note,
        }

    def _merge(self, ledger: str, given: Given) -> Changed:
        entry = _entry(given)
        with register.opened(ledger) as imports:
            before, requests = {known.id: known for known in imports.entries()}, imports.requests()
        changed = (self._restore if given.kind == BACKUP else self._receive)(ledger, given.path, entry)
        with register.opened(ledger) as imports:
            for other in (other for other in imports.entries() if other.id not in before):
                if other.has_content:
                    imports.add(replace(other, backup=entry.id))
                else:  # What it once added is now simply a part of the backup.
                    imports.remove(other)
            imports.add(entry if entry.edition else before.get(entry.id, entry))
            return {**changed, "events": max(imports.requests() - requests, 0)}

    def _restore(self, ledger: str, path: str, entry: Entry) -> Changed:
        if os.path.realpath(path) == os.path.realpath(self._ledger):
            raise TokenbookError(f"{path} is the ledger itself.")
        taken, calls = backups.restore(self._settings, ledger, path, entry.id, keep_calls=self._dry_run)
        notes = [
            f"The ledger keeps another statement of {client} for {month}. To take the backup's, "
            "reopen that month and import again."
            for client, month, *_ in taken.passed_over
        ]
        return {**_changed(entry), "calls": calls, "statements": len(taken.added), "note": " ".join(notes)}

    def _receive(self, ledger: str, path: str, entry: Entry) -> Changed:
        """Notes in `entry` whose bundle it is."""
        with exchange.opened(ledger) as bundles:
            heard = bundles.notes.last_seen()
            result = machines.import_bundle(self._scope._replace(ledger=ledger), bundles, path)
            entry.machine = "" if result.is_own else result.machine
            entry.edition = 0 if result.machine in heard else bundles.notes.last_seen().get(result.machine, 0)
        if result.failure:
            raise TokenbookError(result.failure)
        # To the copy that a dry run works on, this machine's own bundle was written elsewhere too.
        is_namesake = result.is_namesake and not self._dry_run
        return {**_changed(entry), "note": f"It {machines.NAMESAKE}" * is_namesake}

    def undo(self, named: str) -> None:
        with self._ledger_to_change() as ledger:
            with register.opened(ledger) as imports:
                entry, requests = self._find(named, imports.entries()), imports.requests()
            changed = _changed(entry)
            if entry.kind == BUNDLE:
                _remove_bundle(ledger, entry)
            elif entry.kind == BACKUP:
                with register.opened(ledger) as imports:
                    for other in imports.entries():
                        if other.backup == entry.id:
                            imports.remove(other)
                statements, calls = backups.undo_restore(
                    self._settings, ledger, entry.id, keep_calls=self._dry_run
                )
                changed |= {"calls": calls, "statements": statements}
            with register.opened(ledger) as imports:
                tokens = max(imports.remove(entry), 0)
                if entry.kind in (BACKUP, BUNDLE):
                    changed["events"] = max(requests - imports.requests(), 0)
                else:
                    changed["tokens"] = tokens
            self.rows.append(changed)

    def _find(self, named: str, entries: list[Entry]) -> Entry:
        """By id, else by content, else by the path that it had, else by its name."""
        path = os.path.abspath(os.path.expanduser(named))
        found = [entry for entry in entries if entry.id == named]
        if not found and os.path.isfile(path):
            id = recognize(path, self._sources).id
            found = [entry for entry in entries if entry.id == id]
        found = found or [entry for entry in entries if entry.file == _printable(path)]
        if not found and not os.path.exists(path):
            found = [entry for entry in entries if os.path.basename(entry.file) == named != ""]
        if len(found) != 1:
            trouble = f"{len(found)} files were imported from" if found else "Nothing was imported from"
            raise TokenbookError(f"{trouble} {named}. Give an id of tokenbook import --list.")
        return found[0]

    def list(self) -> None:
        with register.opened(self._ledger) as imports:
            self.rows = [
                Listed(id=e.id, file=e.file, kind=e.kind, title=e.title, imported=times.utc_time(e.imported))
                for e in imports.entries()
            ]

    @contextmanager
    def _ledger_to_change(self) -> Iterator[str]:
        """A dry run does it all to a copy, so it says just what a real one would."""
        if not self._dry_run:
            yield self._ledger
            return
        with TemporaryDirectory(prefix="tokenbook-") as folder:
            copy = os.path.join(folder, "events.db")
            if os.path.exists(self._ledger):
                back_up(self._ledger, None, copy)
            yield copy


def _remove_bundle(ledger: str, entry: Entry) -> None:
    with exchange.opened(ledger) as bundles:
        if not entry.machine:
            bundles.forget_recovered(entry.id)
        elif (latest := bundles.notes.last_seen().get(entry.machine)) == entry.edition:
            bundles.remove_machine(entry.machine, apply=True)
        elif latest is not None:
            raise TokenbookError(
                f"Other bundles of {entry.machine} have been merged with this one. To take them all out: "
                f"tokenbook machine remove {entry.machine} --apply"
            )


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _entry(given: Given) -> Entry:
    return Entry(given.kind, given.id, _printable(os.path.abspath(given.path)), given.title, times.now())


def _changed(entry: Entry) -> Changed:
    return Changed(
        id=entry.id, file=entry.file, kind=entry.kind, title=entry.title,
        tokens=None, skipped_tokens=None, events=None, calls=None, statements=None, note="",
    )  # fmt: skip
