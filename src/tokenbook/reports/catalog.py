"""Every report, declared once. Its command, help, completion and library call follow from its entry."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import SECTIONS, SPLITS
from tokenbook.usage.spelling import did_you_mean

METRICS = ("cost", "tokens", "hours")


class Option(NamedTuple):
    """A keyword of a report's builder. Where it is not given, the builder's default holds."""

    name: str
    help: str
    takes: type = bool  # Or int, str, or list for one that can be repeated.
    shown_as: str | None = None  # What help calls its value.
    short: str = ""
    positional: bool = False
    choices: Sequence[str] | None = None


class Kind(NamedTuple):
    summary: str
    # `module:function` in tokenbook.reports. Its page has the function's name, as module and as function.
    home: str
    unit: str = "day"  # What --last counts.
    usual: int | None = None  # How many of them show when no range is given. None: everything.
    options: Sequence[Option] = ()
    examples: Sequence[tuple[str, str]] = ()  # The words after the command, and what they give.
    priced: bool = True  # Whether it takes --priced-as.
    watched: bool = False  # Whether it takes --watch.

    def builder(self) -> Callable[..., Any]:
        module, _, name = self.home.partition(":")
        builder: Callable[..., Any] = getattr(import_module(f"tokenbook.reports.{module}"), name)
        return builder


def _by(purpose: str) -> Option:
    return Option("by", f"{purpose} {', '.join(SPLITS)}", list, "LIST")


IN_SECTIONS = Option("by", f"a section for each {', '.join(SECTIONS)}", str, "NAME")


def _top(usual: str = "all", ranked: str = "costliest") -> Option:
    return Option("top", f"show the N {ranked}; 0 for all (default: {usual})", int, "N")


def _periods(summary: str, unit: str, usual: int | None = None) -> Kind:
    examples = [
        ("--last 3 --by model", "the latest three, model by model"),
        ("--project . --since 2026-01-01", "what this repository has cost"),
        ("--by project,branch --csv", "a statement for a spreadsheet"),
    ]
    return Kind(
        summary,
        "periods:periods",
        unit,
        usual,
        [_by("split each period by")],
        examples,
        watched=unit == "day",
    )


# In the order of --help, whose headings are in `cli.dispatch`.
REPORTS = {
    "hourly": Kind(
        "Usage and cost by hour",
        "hourly:hourly",
        usual=1,
        options=[_by("split each hour by")],
        examples=[("", "today"), ("--last 2 --by project --watch", "since yesterday, kept up to date")],
        watched=True,
    ),
    "daily": _periods("Usage and cost by day (the default)", "day", 30),
    "weekly": _periods("Usage and cost by week", "week", 12),
    "monthly": _periods("Usage and cost by month", "month"),
    "compare": Kind(
        "One range of dates against another",
        "compare:compare",
        options=[
            _by("split the cost (by default by source) by"),
            Option("baseline_since", "the baseline's first date", str, "DATE"),
            Option("baseline_until", "the baseline's last date", str, "DATE"),
        ],
        examples=[
            ("", "this month so far against the same days of the last"),
            ("--last 7 --by project", "seven days against the seven before"),
            ("-s 2026-03-01 -u 2026-03-31 --baseline-since 2026-01-01", "March against January"),
        ],
    ),
    "trends": Kind(
        "A chart by day, with spikes and the monthly budget",
        "trends:trends",
        usual=30,
        options=[
            Option("metric", "what to chart; by default cost", str, choices=METRICS),
            _by("add a line for each"),
        ],
        examples=[
            ("", "30 days of cost, spikes, and the month against its budget"),
            ("--last 90 --metric hours --by source", "active hours, agent by agent"),
        ],
    ),
    "session": Kind(
        "The costliest sessions, or one session's timeline",
        "sessions:sessions",
        options=[
            Option("id", "one session; part of its id is enough", str, "ID", positional=True),
            Option("timeline", "its requests, messages and tool calls in order"),
            _top("20"),
            IN_SECTIONS,
        ],
        examples=[
            ("--last 7", "the costliest sessions of the last seven days"),
            ("4f2a9c", "one session, by model and subagent"),
            ("4f2a9c --timeline", "where its cost built up"),
        ],
    ),
    "projects": Kind(
        "Usage and cost by repository",
        "projects:projects",
        options=[
            _top(),
            Option("git", "add your own commits and changed lines, and the cost of a commit"),
            IN_SECTIONS,
        ],
        examples=[
            ("--last 30 --top 5", "the five costliest of the last 30 days"),
            ("--last 30 --git", "what a commit cost in each"),
        ],
    ),
    "models": Kind(
        "Usage and cost by model, with cache hits and savings",
        "models:models",
        options=[_top(), IN_SECTIONS],
        examples=[
            ("--last 30", "each model's cost and cache hit rate"),
            ("--project . --json", "for this repository, with the price entries used"),
        ],
    ),
    "tools": Kind(
        "Calls, errors and time for each tool",
        "tools:tools",
        options=[_top(ranked="most called"), IN_SECTIONS],
        examples=[
            ("--last 7 --top 10", "this week's ten most called tools"),
            ("--project . --source claude", "what Claude Code does in this repository"),
        ],
        priced=False,
    ),
    "events": Kind(
        "Every request, as JSON Lines or CSV",
        "events:events",
        examples=[
            ("--last 1 | jq .cost_usd", "today's requests, a JSON object on each line"),
            ("--project shop --csv > shop.csv", "one project's, for a spreadsheet"),
        ],
    ),
    "blocks": Kind(
        "5-hour blocks, with burn rate and projection",
        "limits.blocks:blocks",
        options=[Option("active", "only the blocks that are running now", short="-a"), IN_SECTIONS],
        examples=[
            ("--active", "time left, burn rate and where each running block is heading"),
            ("--last 3 --source claude", "Claude Code's blocks of the last three days"),
        ],
        watched=True,
    ),
    "limits": Kind(
        "The provider's 5-hour and weekly limits, and what used them up",
        "limits.report:limits",
        usual=7,
        options=[IN_SECTIONS],
        examples=[
            ("", "the open windows, what used them, and those of the last 7 days"),
            ("--project shop", "how much of each limit one project took"),
            ("-s 2026-03-10 -u 2026-03-10 --json", "that day's windows, with every share"),
        ],
        priced=False,
        watched=True,
    ),
    "statusline": Kind(
        "One line for Claude Code or tmux: cost, context and limits",
        "statusline.report:statusline",
        options=[Option("input", "the object that Claude Code sends")],
    ),
    "advise": Kind(
        "What would have saved most, and what to do about it",
        "advice.report:advise",
        usual=30,
        options=[IN_SECTIONS],
        examples=[("", "for the last 30 days"), ("--project . --all", "for this repository")],
        priced=False,
    ),
    "plan": Kind(
        "What each billing cycle of a subscription was worth at API prices",
        "plans:plans",
        "month",
        options=[IN_SECTIONS],
        examples=[("", "every cycle, or the lines to add to config.toml"), ("--last 3", "the latest three")],
        priced=False,
    ),
}


def kind_of(name: str) -> Kind:
    if name not in REPORTS:
        hint = did_you_mean(name, REPORTS) or f" The reports are {', '.join(REPORTS)}."
        raise UsageError(f"Unknown report {name!r}.{hint}")
    return REPORTS[name]
