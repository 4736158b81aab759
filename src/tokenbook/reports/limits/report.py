"""The provider's own limits: each window, how full it is, and what used it up."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from tokenbook.ledger.query.filters import Attribution
from tokenbook.pricing import Charge
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.requests import charged_requests
from tokenbook.reports.engine.tally import Tally
from tokenbook.reports.engine.titles import titles
from tokenbook.reports.engine.values import Report, Totals, named
from tokenbook.reports.limits.blocks import Block, active_rows
from tokenbook.reports.limits.shares import ELSEWHERE, Weighed, share_out
from tokenbook.reports.limits.windows import Gauge, Series, Window, series_of, window_row
from tokenbook.usage.query import DAY_MS, QUARTER_MS, Query, Slice
from tokenbook.usage.readings import FIVE_HOURS
from tokenbook.usage.times import milliseconds

_LONGEST_USUAL_WINDOW_MS = 7 * DAY_MS
_NEEDED_FOR = "The limits report"
_PROVIDERS = {"claude": "anthropic", "codex": "openai"}
# Limits that an agent logs under a code name. The models of these count against no other limit.
_SEPARATE = {"codex_bengalfox": "codex spark"}


class Share(Totals):
    """With the name of what it is the share of; for a session or a subagent, with its project too.

    A session's also has its `title`.
    """

    estimated_percent: float


class Limit(Gauge, Totals):
    elsewhere_percent: float
    sessions: list[Share]
    projects: list[Share]
    models: list[Share]
    subagents: list[Share]


class Limits(Report[Limit, Totals]):
    now: datetime
    shares_estimated: bool
    blocks: list[Block]


Spent = tuple[Attribution, Slice, Charge]


class WindowUse(NamedTuple):
    window: Window
    tallies: dict[Attribution, Tally]  # Its requests that pass the filters.
    points: Mapping[Hashable, float]  # Of its percentage, by Attribution or ELSEWHERE.


def limits(context: Context) -> Limits:
    """The windows that overlap the range, oldest first, each whole. `totals` are the range's usage."""
    uses = list(window_uses(context))
    titled = titles(context.books, {(u.source, u.origin.session) for use in uses for u in use.tallies})
    rows = [_row(context, *use, titled) for use in uses]
    rows.sort(
        key=lambda row: (row["starts_at"], row["source"], row["account"], row["limit"], row["window_minutes"])
    )
    read_now = {
        (row["source"], row["account"])
        for row in rows
        if row["active"] and row["window_minutes"] == FIVE_HOURS
    }
    blocks = [row for row in active_rows(context) if (row["source"], row["account"]) not in read_now]
    totals = context.total().totals()
    if not rows:
        context.notes += _why_none(context)
    return {
        **context.envelope("limits", rows, totals),
        "now": context.zone.moment(context.now),
        "shares_estimated": True,
        "blocks": blocks,
    }


def window_uses(context: Context) -> Iterator[WindowUse]:
    start, end, *_ = context.query()
    near = Query(
        start and start - _LONGEST_USUAL_WINDOW_MS,
        end and end + _LONGEST_USUAL_WINDOW_MS,
        where={name: kept for name, kept in context.where.items() if name in ("source", "account")},
    )
    by_account: dict[tuple[str, str], list[Series]] = defaultdict(list)
    readings = context.ledger(_NEEDED_FOR).readings(near)
    for series in series_of(r._replace(limit=_SEPARATE.get(r.limit, r.limit)) for r in readings):
        by_account[series[0][0].source, series[0][0].account].append(series)

    def is_shown(window: Window) -> bool:
        overlaps = max(window.end, window.last.at + 1) > (start or 0) and (end is None or window.start < end)
        # An unused limit has no window yet: its reset moves on with every reading.
        return overlaps and (window.used > 0 or window.end > context.now)

    for (source, account), all_series in by_account.items():
        shown = set(filter(is_shown, {window for series in all_series for _, window in series}))
        spent = _spent(context, source, account, shown) if shown else []
        for series in all_series:
            own = _counted_against(source, series[0][0].limit, spent)
            for window, (positions, points) in share_out(series, _requests(own)).items():
                if window in shown:
                    yield WindowUse(window, _tallies(context, (own[at] for at in positions)), points)


def _spent(context: Context, source: str, account: str, windows: set[Window]) -> list[Spent]:
    """All of the account's requests, whatever the filters: a rise is shared among them all."""
    start = min(window.start for window in windows) // QUARTER_MS * QUARTER_MS
    end = (max(max(window.end, window.last.at) for window in windows) // QUARTER_MS + 1) * QUARTER_MS
    query = Query(start, end, where={"source": [source], "account": [account]})
    return [(r.names, usage, charge) for r, usage, charge in charged_requests(context, _NEEDED_FOR, query)]


def _counted_against(source: str, limit: str, spent: list[Spent]) -> list[Spent]:
    """An agent can call other providers too, and a limit such as `claude opus` is for some models only."""
    spent = [one for one in spent if one[0].provider == _PROVIDERS.get(source)] or spent
    family = limit.partition(" ")[2]
    if limit in _SEPARATE.values():
        return [one for one in spent if family in one[0].model]
    for agent, _, apart in (name.partition(" ") for name in _SEPARATE.values()):
        spent = [one for one in spent if agent != source or apart not in one[0].model]
    return [one for one in spent if family in one[0].model] or spent


def _requests(spent: Sequence[Spent]) -> list[Weighed]:
    """Weighed by cost. A request with no price is taken to cost as much for each token as the others."""
    per_token = 1.0
    if any(charge.unpriced for _, _, charge in spent):
        priced_tokens = sum(usage.total for _, usage, charge in spent if not charge.unpriced)
        cost = sum(charge.reported + charge.estimated for _, _, charge in spent)
        per_token = cost / priced_tokens if cost else 1.0
    return [
        Weighed(usage.first, usage.total * per_token if c.unpriced else c.reported + c.estimated, user)
        for user, usage, c in spent
    ]


def _tallies(context: Context, spent: Iterable[Spent]) -> dict[Attribution, Tally]:
    tallies: dict[Attribution, Tally] = defaultdict(Tally)
    for user, usage, charge in spent:
        tallies[user].add(usage, charge)
    for name, kept in context.where.items():
        tallies = {user: tally for user, tally in tallies.items() if user.name(name) in kept}
    context.unpriced.update(user.model for user, tally in tallies.items() if tally.unpriced_events)
    return dict(tallies)


def _row(
    context: Context,
    window: Window,
    tallies: dict[Attribution, Tally],
    points: Mapping[Hashable, float],
    titled: Mapping[tuple[str, str], str],
) -> Limit:
    labels = {user: context.naming.project[user.project, user.repository] for user in tallies}

    def shares(names: Mapping[Attribution, str], dimension: str) -> list[Share]:
        groups: dict[str, list[Attribution]] = defaultdict(list)
        for user, name in names.items():
            groups[name].append(user)
        rows: list[Share] = []
        for name, users in sorted(groups.items()):
            percent = round(sum(points.get(user, 0.0) for user in users), 2)
            share: Share = {"estimated_percent": percent, **Tally(tallies[user] for user in users).totals()}
            if dimension in ("session", "subagent"):
                main = max(users, key=lambda user: (tallies[user].cost, user))
                share = named(["project"], [labels[main]], share)
            if dimension == "session":
                share = named(["title"], [titled.get((main.source, name))], share)
            rows.append(named([dimension], [name], share))
        return sorted(rows, key=lambda row: (-row["estimated_percent"], -row["cost_usd"]))

    return {
        **window_row(window, context),
        "elsewhere_percent": round(points.get(ELSEWHERE, 0.0), 2),
        **Tally(tallies.values()).totals(),
        "sessions": shares({user: user.origin.session for user in tallies}, "session"),
        "projects": shares(labels, "project"),
        "models": shares({user: user.model for user in tallies}, "model"),
        "subagents": shares(
            {user: user.origin.subagent for user in tallies if user.origin.subagent}, "subagent"
        ),
    }


def _why_none(context: Context) -> list[str]:
    if (last := context.ledger(_NEEDED_FOR).last_reading(context.query())) is not None:
        day = context.zone.day(milliseconds(last))
        return [f"No readings in this range. The latest is from {day}: use --since, or --all."]
    return [
        "No readings of limits yet. Codex logs them when you are signed in with a ChatGPT plan.",
        "Claude Code hands them to its status line. To set that up: tokenbook statusline --help",
    ]
