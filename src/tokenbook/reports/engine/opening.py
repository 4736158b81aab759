"""From settings and options to open books."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tokenbook import settings as settings_file
from tokenbook.ledger import Scope, consult
from tokenbook.pricing import Prices
from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.selection import Selection
from tokenbook.sources.registry import all_sources
from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.fields import APP
from tokenbook.usage.looks import aside
from tokenbook.usage.spelling import did_you_mean
from tokenbook.usage.times import now

if TYPE_CHECKING:
    from tokenbook.ledger import View
    from tokenbook.ledger.deferral import Deferral
    from tokenbook.settings import Settings

T = TypeVar("T")
Folder = str | os.PathLike[str]


class Access(NamedTuple):
    """Where the usage comes from."""

    history: bool | None = None
    source_dirs: Mapping[str, Folder | Sequence[Folder]] = {}  # Read instead of the source's usual places.
    demo: bool = False
    progress: Callable[[int, int], None] | None = None
    from_url: str | None = None  # A team's database, read instead of this machine.
    everywhere: bool = False  # Covers all known folders, also where an agent's variable names some.
    deferral: Deferral | None = None


def open_books(access: Access, ask: Callable[[Books], T], selection: Selection | None = None) -> T:
    """Bring the ledger up to date for the selected sources, and run `ask` on one snapshot.

    If the ledger fails inside `ask`, it runs again on a live parse.
    """
    settings, selection = settings_file.load(), selection or Selection()
    sources = selection.names("source")
    if selection.names("account"):
        access = access._replace(everywhere=True)
    if access.from_url is not None:
        from tokenbook.reports.engine.databases import with_team

        if access.demo or access.source_dirs or access.history is not None:
            raise UsageError("--from cannot go with --demo, --source-dir, --history or --no-history.")
        return with_team(access.from_url, settings, _prices(settings, selection.priced_as), ask)
    if access.demo:
        from tokenbook import demo

        settings = demo.settings(settings)
        access = access._replace(source_dirs=demo.folders(), history=None)
    prices = _prices(settings, selection.priced_as)
    scope = ledger_scope(settings, prices, access, sources)
    if access.demo:
        scope = scope._replace(
            sources=[source for source in scope.sources if source.name in scope.directories]
        )

    def ask_books(view: View) -> T:
        if view.carries_calls():
            from tokenbook.reports.engine.backups import unpack_calls

            unpack_calls(settings, scope.ledger)
        for source, folders in scope.directories.items():
            for folder in folders:
                if not (os.path.exists(folder) or view.has_logs_within(folder)):
                    raise UsageError(f"The folder given for {source} does not exist: {folder}")
        books = Books(prices, settings, view, incomplete=view.incomplete, demo=access.demo)
        if access.demo or (sources and APP not in sources) or not _may_exist(settings.capture_url):
            return ask(books)

        from tokenbook.reports.engine.databases import with_calls

        if aside.looks:
            aside.looks.at_database(settings.capture_url)
        return with_calls(settings.capture_url, books, ask_with_calls)

    def ask_with_calls(books: Books) -> T:
        if books.calls is None:
            aside.spoil()
        return ask(books)

    # A third party's source can rest on anything. A kept answer is looked for before config.toml is read.
    is_moved = not settings.ledger_path or settings.origins["store.path"] == settings.file
    if settings.source_modules or is_moved or "://" in settings.capture_url:
        aside.spoil()
    return consult(scope, ask_books, deferral=access.deferral)


def _prices(settings: Settings, priced_as: str | None) -> Prices:
    prices = Prices(settings.prices, priced_as=priced_as)
    if priced_as is not None and not prices.rates(priced_as, "", "", now(), 0):
        hint = did_you_mean(priced_as, {entry.partition("/")[2] for entry in prices.table.entries()})
        raise UsageError(f"--priced-as takes a model with a price, and {priced_as!r} has none.{hint}")
    return prices


def _may_exist(capture_url: str) -> bool:
    """A file that cannot be looked at may exist, and the totals must then say that they lack it."""
    try:
        return "://" in capture_url or bool(os.stat(capture_url))
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)


def ledger_scope(settings: Settings, prices: Prices, access: Access, sources: Sequence[str] = ()) -> Scope:
    if access.history:
        required_ledger(settings, "--history")
    known = all_sources(settings.source_modules)
    _check_sources(sources, {*known, APP})
    _check_sources(access.source_dirs, known)
    try:
        _check_sources(settings.accounts, known)
    except UsageError as error:
        raise TokenbookError(f"[accounts] in {settings.file}: {error}") from None
    return Scope(
        ledger=settings.ledger_path,
        sources=[source for name, source in known.items() if not sources or name in sources],
        directories={
            name: _folders(name, given, access.history) for name, given in access.source_dirs.items()
        },
        history=access.history,
        bands=prices.bands,
        accounts=settings.accounts,
        everywhere=access.everywhere,
        progress=access.progress,
    )


def required_ledger(settings: Settings, needed_by: str) -> str:
    if settings.ledger_path is None:
        raise TokenbookError(
            f"{needed_by} needs the ledger, which is disabled by {settings.ledger_disabled_by}"
        )
    return settings.ledger_path


def _check_sources(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f" The sources are {', '.join(sorted(known))}."
            raise UsageError(f"Unknown source {name!r}.{hint}")


def _folders(source: str, given: Folder | Sequence[Folder], history: bool | None) -> list[str]:
    folders = [
        os.path.expanduser(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)
    ]
    for folder in folders:
        if not (history or os.path.exists(folder)):
            raise UsageError(f"The folder given for {source} does not exist: {folder}")
    return [os.path.abspath(folder) for folder in folders]
