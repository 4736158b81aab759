"""What a served page asks for only when it shows it, because it is too much to keep up to date."""

from collections.abc import Callable, Mapping
from datetime import date

from tokenbook.reports.dashboard import calls, facts, money
from tokenbook.reports.dashboard.advice import advice
from tokenbook.reports.dashboard.choice import chosen
from tokenbook.reports.dashboard.facts import Table
from tokenbook.reports.dashboard.limits import windows
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import LATEST, parse_date
from tokenbook.reports.engine.opening import Access
from tokenbook.reports.engine.titles import titles
from tokenbook.usage.periods import FIRST_DAY

LIMIT_DAYS = 10

Question = Callable[[Context], Table]


def question(name: str, query: Mapping[str, str], access: Access) -> Question | None:
    """None if there is none of this name, or the query lacks what it needs."""
    match name, query:
        case "timeline", {"source": source, "session": session}:
            return lambda context: facts.timeline(context, source, session)
        case "titles", {"sessions": sessions}:
            return lambda context: _titles(context, sessions.split("\n"))
        case "limits", {"until": until}:
            return lambda context: windows(context, _day(until, "until"), LIMIT_DAYS)
        case "budgets", _:
            return money.budgets
        case "plans", _:
            return money.plan_cycles
        case "hours", {"day": day}:
            return _within(facts.hours, {"since": day, "until": day})
        case "advice", {"since": _, "until": _}:
            return _within(advice, query)
        case "labels", {"since": _, "until": _, "label": label}:
            return _within(lambda context: calls.by_label(context, access.from_url, label), query)
        case "labels", {"since": _, "until": _}:
            return _within(calls.label_names, query)
    return None


def _within(build: Question, query: Mapping[str, str]) -> Question:
    since, until = (_day(query[end], end) for end in ("since", "until"))
    return lambda context: build(chosen(context, since, until, query))


def _day(text: str, name: str) -> date:
    return min(max(parse_date(text, name) or LATEST, FIRST_DAY), LATEST)


def _titles(context: Context, keys: list[str]) -> Table:
    """Of those among these `SOURCE/ID` that the page holds. It is here so that no saved page can get one."""
    held = context.narrowed(session=[key.partition("/")[2] for key in keys]).tally("source", "session")
    found = titles(context.books, held.keys())
    return Table(("source", "session", "title"), [(*key, title) for key, title in found.items()])
