"""Keeps a served page's data up to date, in the background and only while somebody looks.

The books are open for one pass at a time, so no read transaction outlasts it. A running agent changes only
the latest days, so each table is kept in two parts, and its past is seldom built or sent again.
"""

import logging
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from datetime import date, timedelta
from threading import Event, Thread
from typing import Any, TypeVar

from tokenbook.reports.dashboard import facts
from tokenbook.reports.dashboard.calls import calls, calls_stamp
from tokenbook.reports.dashboard.facts import Table
from tokenbook.reports.dashboard.limits import windows
from tokenbook.reports.dashboard.people import pushes
from tokenbook.reports.dashboard.tools import tools
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.selection import Selection
from tokenbook.reports.engine.why_empty import explain
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.folders import from_home
from tokenbook.usage.query import DAY_MS, UsageStore
from tokenbook.web.packing import as_json, packed
from tokenbook.web.questions import LIMIT_DAYS, question

T = TypeVar("T")

_OPENING_DAYS = 30
_FLAWS_NAMED = 3
_PAUSE_SECONDS = 1.0
# Some changes show in no stamp: the clock moves a limit's window, and a copy can take a request over.
_RECENT_LASTS_SECONDS = 60
_PAST_LASTS_SECONDS = 600

_log = logging.getLogger("tokenbook")


class Follower:
    def __init__(self, access: Access, selection: Selection) -> None:
        self._access, self._selection = access, selection
        self._parts: Mapping[str, tuple[int, str]] = {}  # Revision and JSON. Replaced whole, never changed.
        self._filled: dict[str, bool] = {}
        self._stamp: object = None
        self._past_stamp: object = None
        self._run = secrets.token_hex(8)  # Revisions start again with each run of the command.
        self._born = time.monotonic()
        self._opened: Future[None] = Future()
        self._ready, self._wanted = Event(), Event()

    def start(self) -> None:
        """Returns once the logs are read, or raises what stops that."""
        Thread(target=self._follow, name="follower", daemon=True).start()
        self._opened.result()

    def changes(self, after: int) -> str:
        """The parts that are newer than a revision, as JSON."""
        parts = self._latest()
        newer = {name: text for name, (at, text) in parts.items() if at > after}
        return _message(self._run, _revision(parts), newer)

    def first_paint(self) -> str:
        """Like `changes(0)`, but the many rows about tools are left for the page to ask for next."""
        parts = self._latest()
        later = {name: at for name, (at, _) in parts.items() if name.startswith("tools")}
        revision = min(later.values()) - 1 if later else _revision(parts)
        first = {name: text for name, (_, text) in parts.items() if name not in later}
        return _message(self._run, revision, first)

    def answer(self, name: str, query: Mapping[str, str]) -> str | None:
        """None if there is no such question."""
        asked = question(name, query, self._access)
        return as_json(packed(self._consult(asked))) if asked else None

    def _latest(self) -> Mapping[str, tuple[int, str]]:
        self._ready.wait()
        self._wanted.set()
        return self._parts

    def _consult(self, ask: Callable[[Context], T]) -> T:
        return open_books(self._access, lambda books: ask(Context(books, self._selection)), self._selection)

    def _follow(self) -> None:
        while True:
            began = time.monotonic()
            try:
                self._wanted.clear()
                spent_on_the_past = self._consult(self._refresh)
                self._publish({"failure": None})
            except Exception as error:
                if not self._opened.done():
                    self._opened.set_exception(error)
                    return
                if not isinstance(error, TokenbookError | OSError):
                    _log.exception("The dashboard could not be brought up to date")
                self._publish({"failure": str(error) or type(error).__name__})
                spent_on_the_past = 0
            # However large the ledger, following it takes at most half of one core.
            time.sleep(max(_PAUSE_SECONDS, time.monotonic() - began - spent_on_the_past))
            self._wanted.wait()

    def _refresh(self, context: Context) -> float:
        """Returns the seconds that went into the past, which the next pass will not need."""
        began = time.monotonic()
        if is_first := not self._opened.done():
            self._access = self._access._replace(progress=None)
            self._opened.set_result(None)
            self._publish_opening(context)
        age = began - self._born
        stamp = _stamp(context), age // _RECENT_LASTS_SECONDS
        if stamp == self._stamp:
            return 0
        labels, halves = context.naming.project, _halves(context)
        past_stamp = labels, _past_stamp(halves["past"]), age // _PAST_LASTS_SECONDS
        if past_stamp == self._past_stamp:
            del halves["past"]
        self._stamp = self._past_stamp = None  # If this pass fails half way, the next one builds all.

        tables = _tables("usage", facts.usage, halves) | _tables("calls", calls, halves)
        self._filled.update((name, table["length"] > 0) for name, table in tables.items())
        why_empty = [] if any(self._filled.values()) else explain(context)
        about = {**_about(context), "why_empty": why_empty}
        # A new prompt changes no table, so `looked` tells the page to ask its questions again.
        self._publish({"about": about, "pushes": packed(pushes(context)), "looked": age, **tables})
        if not is_first:
            self._publish_limits(context)
        self._publish({**_tables("tools", tools, halves), "tools_since": None})
        self._stamp, self._past_stamp = stamp, past_stamp
        return time.monotonic() - began if "past" in halves else 0

    def _publish_opening(self, context: Context) -> None:
        """The browser is waiting, so it first gets just what the page opens on."""
        if is_long := context.span == Span() and context.naming.project:
            # As many days again, to compare with.
            opening = context.narrowed(Span(context.today - timedelta(2 * _OPENING_DAYS - 1)))
            usage = {"usage.past": packed(facts.usage(opening)), "calls.past": packed(calls(opening))}
            self._publish({"about": {**_about(context), "loaded_since": opening.span.since}, **usage})
        self._publish_limits(context)
        if is_long:
            opening = context.narrowed(Span(context.today - timedelta(_OPENING_DAYS - 1)))
            self._publish({"tools.past": packed(tools(opening)), "tools_since": opening.span.since})

    def _publish_limits(self, context: Context) -> None:
        since = context.today - timedelta(LIMIT_DAYS - 1)
        self._publish({"limits": packed(windows(context, context.today, LIMIT_DAYS)), "limits_since": since})

    def _publish(self, values: Mapping[str, object]) -> None:
        """All at once: at midnight a day moves from one half to the other."""
        parts, revision = dict(self._parts), _revision(self._parts) + 1
        for name, value in values.items():
            text = as_json(value)
            if name not in parts or parts[name][1] != text:
                parts[name] = revision, text
        self._parts = parts
        if parts.keys() & {"about", "failure"}:
            self._ready.set()


def _about(context: Context) -> dict[str, object]:
    """With paths, which a saved page must not hold."""
    books = context.books
    flaws = books.ledger.flaws[:_FLAWS_NAMED] if books.ledger else []
    places = [from_home(file.path) + f", line {flaw.line}" * bool(flaw.line) for file, _, flaw in flaws]
    return {**facts.about(context), "flawed": places, "config_file": from_home(books.settings.file)}


def _message(run: str, revision: int, texts: Mapping[str, str]) -> str:
    parts = ",".join(f'"{name}":{text}' for name, text in texts.items())
    return f'{{"run":"{run}","revision":{revision},"parts":{{{parts}}}}}'


def _revision(parts: Mapping[str, tuple[int, str]]) -> int:
    return max((revision for revision, _ in parts.values()), default=0)


def _tables(
    name: str, build: Callable[[Context], Table], halves: Mapping[str, Context]
) -> dict[str, dict[str, Any]]:
    return {f"{name}.{half}": packed(build(context)) for half, context in halves.items()}


def _halves(context: Context) -> dict[str, Context]:
    """Before yesterday, and from then on. Either may hold no dates."""
    since, until = context.span
    cut = context.today - timedelta(1)
    return {
        "past": context.narrowed(Span(since, min(until or date.max, cut - timedelta(1)))),
        "recent": context.narrowed(Span(max(since or date.min, cut), until)),
    }


def _stamp(context: Context) -> object:
    """For the local ledger its files are enough, and cost no query."""
    books = context.books
    others = _sums(context, [store for store in (books.team, books.calls) if store])
    return (
        books.ledger and books.ledger.stamp(),
        # The status line hands its readings in without a log. Asking from tomorrow on gives only those.
        books.ledger and set(books.ledger.latest_readings("claude", context.now // DAY_MS * DAY_MS + DAY_MS)),
        books.team and books.team.last_seen(),
        others,
        calls_stamp(context),
        facts.about(context),
        books.settings,
    )


def _past_stamp(past: Context) -> object:
    return past.query(), _sums(past, past.books.stores), calls_stamp(past), past.books.settings


def _sums(context: Context, stores: Sequence[UsageStore]) -> object:
    """Unpriced, which is several times cheaper. A filter that matched no name selects nothing."""
    return all(context.where.values()) and [sorted(store.usage(context.query())) for store in stores]
