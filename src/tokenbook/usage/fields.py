"""Every dimension and counter, declared once. Flags, columns, filters and redaction follow from these."""

from typing import NamedTuple

APP = "app"  # The source of the calls that a Recorder captured.
DEFAULT_ACCOUNT = "default"
SIDE_CALLS = "(side calls)"  # The subagent of the requests that an agent makes beside the conversation.

# What holds a dimension's value.
LOG = "log"  # The stored log, for all of its records.
ORIGIN = "origin"  # The field of that name in a record's Origin.
RATE = "rate"  # The request itself, whose price it picks.
FOLDER = "folder"  # Follows from the working directory.
TEAM = "team"  # Only a team's database.


class Dimension(NamedTuple):
    name: str
    held_by: str = ""  # "" for one that reports work out, and nothing stores.
    filter: str = ""  # The help of its flag. Without it, there is no flag.
    splits: bool = False  # Whether --by takes it.
    on_page: bool = False  # Whether the dashboard filters by it.
    unnamed: str = "(unknown)"  # What a table shows for "".
    in_part: bool = False  # Whether a part of a name is enough for its filter.
    commas: bool = False  # Whether a name may hold commas, and two may differ only in case.
    private: bool = True  # Whether a page that is shared must hide its names.
    named_from: tuple[str, ...] = ()  # Reports name it from these stored values. See `engine.naming`.


DIMENSIONS = {
    dimension.name: dimension
    for dimension in (
        Dimension("source", LOG, "only these agents, such as claude,codex", True, True, private=False),
        Dimension("provider", RATE, "only these providers, such as anthropic", True),
        Dimension("model", RATE, "only these models; part of a name is enough", True, True, in_part=True),
        Dimension("session", ORIGIN, in_part=True),
        Dimension("directory", ORIGIN),
        # Stored, it is the repository's root folder, else the directory.
        Dimension(
            "project", FOLDER, "only this project: a name, github.com/acme/* or a path like .", True, True,
            in_part=True, commas=True, named_from=("project", "repository"),
        ),
        Dimension("repository", FOLDER),  # Its remote as `github.com/owner/name`, or "".
        Dimension(
            "client", "", "only these clients, as config.toml names them", True, True, "(none)",
            named_from=("project", "repository"),
        ),
        Dimension("branch", ORIGIN, "only this git branch", True, True, "(none)", commas=True),
        Dimension("pr", ORIGIN, "only these pull requests: 12, or acme/shop#12", True, unnamed="(none)"),
        Dimension("subagent", ORIGIN, splits=True, unnamed="(main)"),
        Dimension("machine", LOG, "only these machines", True, True, "(this one)"),
        Dimension("account", LOG, "only these accounts, such as work", True, True),
        Dimension("person", TEAM, "only these people, with --from", True),
        Dimension(
            "team", "", "only these teams, with --from", True, unnamed="(none)", named_from=("person",),
        ),
    )
}  # fmt: skip


def held_by(*holders: str) -> tuple[str, ...]:
    return tuple(name for name, dimension in DIMENSIONS.items() if dimension.held_by in holders)


NAMES = held_by(LOG, ORIGIN, RATE, FOLDER)  # What every UsageStore groups and filters by.
FILTERS = tuple(name for name, dimension in DIMENSIONS.items() if dimension.filter)
SPLITS = tuple(name for name, dimension in DIMENSIONS.items() if dimension.splits)
SECTIONS = ("source", "machine", "account", "client", "team")  # Few enough names to give each a whole report.
ON_PAGE = tuple(name for name, dimension in DIMENSIONS.items() if dimension.on_page)
OF_PEOPLE = tuple(name for name, own in DIMENSIONS.items() if "person" in (name, *own.named_from))
PRICED_BY = ("model", "provider", "tier")


class Measure(NamedTuple):
    """A counter: a number of each request that is added up."""

    name: str
    reported: bool = True  # Whether reports show it. Otherwise it only sets the price.


# In the order of a Slice.
COUNTERS = (
    Measure("input"),
    Measure("cache_read"),
    Measure("cache_write"),
    Measure("output"),
    Measure("reasoning"),
    Measure("cache_write_1h", reported=False),
    Measure("web_searches", reported=False),
)
COUNTS = tuple(counter.name for counter in COUNTERS)
