"""When an imported row and a log's record tell of the same thing."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from tokenbook.ledger.identity import Segment
from tokenbook.ledger.llm_usage.rows import SESSION_TOTALS, counters
from tokenbook.ledger.store.segments import Activity, load_activity, load_sightings
from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.usage.records import Message, Sighting, ToolCall
from tokenbook.usage.times import milliseconds

LONGEST_REPLY = timedelta(minutes=30)


def name_of(path: str) -> str:
    """What stays of a log's path when it is moved, compressed or taken to another system."""
    return os.path.basename(path.replace("\\", "/")).partition(".json")[0]


class Log:
    """A stored segment of a log. `was_read` says whether llm-usage has rows of its own for that log."""

    def __init__(self, db: sqlite3.Connection, segment: Segment, *, is_usual: bool, was_read: bool) -> None:
        self._db, self.segment, self.is_usual, self.was_read = db, segment, is_usual, was_read
        self.name = name_of(segment.path)
        self.events = [request for request in load_sightings(db, segment.id) if request.total]
        self._sessions = {request.origin.session for request in self.events}
        self._indexes: dict[Rule, dict[Hashable, list[Sighting]]] = {}

    def is_origin_of(self, name: str, session: str) -> bool:
        """Some agents give all logs one name. A Codex subagent's session is named only by its path."""
        return name == self.name and (session in self._sessions or session in self.segment.path)

    def index(self, rule: "Rule") -> dict[Hashable, list[Sighting]]:
        if rule not in self._indexes:
            self._indexes[rule] = _grouped(reversed(self.events), rule)
        return self._indexes[rule]

    @cached_property
    def marks(self) -> set[Hashable]:
        return _all_marks(load_activity(self._db, self.segment.id))


class Rule(NamedTuple):
    """Two requests are one if they agree in `shared`, and `fits` holds for the imported and the logged."""

    shared: Callable[[Sighting], Hashable]
    fits: Callable[[Sighting, Sighting, Log], bool] = lambda *_: True
    own_log_only: bool = False
    sources: tuple[str, ...] = ()  # By default all.
    one_for_one: bool = True


class Match(NamedTuple):
    logged: Sighting
    log: Log
    is_own: bool  # Whether llm-usage took the row from this very log.


def _same_model(imported: Sighting, logged: Sighting, _: Log) -> bool:
    return imported.model.lower() in (logged.model.lower(), UNKNOWN_MODEL)


def _ends_the_reply(imported: Sighting, logged: Sighting, _: Log) -> bool:
    return timedelta() <= imported.at - logged.at <= LONGEST_REPLY and _same_model(imported, logged, _)


_RULES = (
    Rule(lambda s: (milliseconds(s.at), counters(s)), _same_model),
    # A streamed reply is dated by its last line there, and by its first here. Either may have been
    # read before it was complete.
    Rule(lambda s: counters(s)[:3], _ends_the_reply, own_log_only=True, sources=("claude",)),
    Rule(counters, lambda *pair: not pair[2].was_read and _ends_the_reply(*pair), sources=("claude",)),
    # What llm-usage counted or dated in another way.
    Rule(lambda s: milliseconds(s.at), own_log_only=True),
    Rule(lambda s: (s.origin.session, s.output), sources=("amp", "copilot")),
    Rule(lambda s: s.origin.session, sources=SESSION_TOTALS, one_for_one=False),
)


def match_events(
    file: Segment, events: Sequence[Sighting], logs: Sequence[Log], taken: set[int]
) -> dict[int, Match]:
    """By the imported request's key. `taken` are the logged keys that the file's other requests stand for."""
    name, found = name_of(file.path), dict[int, Match]()
    logs = sorted(logs, key=lambda log: (log.name != name, not log.is_usual))
    for rule in _RULES:
        if rule.sources and file.source not in rule.sources:
            continue
        waiting = _grouped((request for request in events if request.key not in found), rule)
        for log in logs:
            if len(found) == len(events) or (rule.own_log_only and log.name != name):
                break
            index = log.index(rule)
            for request in (request for value in waiting.keys() & index.keys() for request in waiting[value]):
                is_own = log.is_origin_of(name, request.origin.session)
                if request.key in found or (rule.own_log_only and not is_own):
                    continue
                for logged in index[rule.shared(request)]:
                    if not (rule.one_for_one and logged.key in taken) and rule.fits(request, logged, log):
                        found[request.key] = Match(logged, log, is_own)
                        taken.add(logged.key)
                        break
    return found


def unlogged_activity(file: Segment, activity: Activity, logs: Collection[Log]) -> Activity:
    """The tool calls and messages that none of these logs accounts for."""
    name = name_of(file.path)
    own = [log for log in logs if log.name == name]
    marks = _all_marks(activity)
    logged = {mark for log in logs if marks for mark in marks & log.marks}

    def is_new(record: ToolCall | Message) -> bool:
        # The two programs differ in what they take for a message, so where its log exists, the log decides.
        at, session = milliseconds(record.at), record.origin.session
        return logged.isdisjoint(_marks(record)) and not any(
            log.segment.first <= at <= log.segment.last and log.is_origin_of(name, session) for log in own
        )

    calls = list(filter(is_new, activity.calls))
    kept = {call.id for call in calls}
    results = [result for result in activity.results if result.id in kept]
    return Activity(calls, results, list(filter(is_new, activity.messages)))


def _all_marks(activity: Activity) -> set[Hashable]:
    return set().union(*map(_marks, activity.calls), *map(_marks, activity.messages))


def _marks(record: ToolCall | Message) -> tuple[Hashable, Hashable]:
    what = record.name.lower() if isinstance(record, ToolCall) else (record.role, record.length)
    return record.id, (milliseconds(record.at), what)


def _grouped(events: Iterable[Sighting], rule: Rule) -> dict[Hashable, list[Sighting]]:
    groups = defaultdict(list)
    for request in events:
        groups[rule.shared(request)].append(request)
    return groups
