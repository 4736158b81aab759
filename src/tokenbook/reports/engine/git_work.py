"""What a project's usage stands beside in git: the user's own commits, on the days of that usage."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import TypedDict

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.tally import Tally
from tokenbook.sources.commits import Commit, UncountedError, own_commits
from tokenbook.usage.money import to_dollars
from tokenbook.usage.query import DAY_MS
from tokenbook.usage.spelling import some

_AT_ONCE = 4


class Work(TypedDict):
    commits: int | None
    lines_added: int | None
    lines_removed: int | None
    lines_changed: int | None
    usd_per_commit: Decimal | None
    usd_per_thousand_lines: Decimal | None


def git_work(
    context: Context, usage: Mapping[str, Tally], days: Mapping[str, Collection[object]]
) -> tuple[dict[str, Work], Work]:
    """By project, and for all of those whose commits are known."""
    projects, uncounted = context.naming.projects, defaultdict[str, list[str]](list)

    def commits_of(label: str) -> list[Commit] | None:
        try:
            if context.books.demo:
                from tokenbook.demo import commits

                found = commits(label)
            else:
                folders = {folder for folder, _ in projects[label].places}
                found = own_commits(sorted(folders), max(usage[label].first - 2 * DAY_MS, 0))
        except UncountedError as reason:
            uncounted[str(reason)].append(label)
            return None
        return [commit for commit in found if context.zone.day(commit.at) in days[label]]

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        commits = dict(zip(usage, pool.map(commits_of, usage), strict=True))
    for reason, labels in sorted(uncounted.items()):
        context.notes.append(f"No commits for {some(sorted(labels))}: {reason}.")
    known = {label: own for label, own in commits.items() if own is not None}
    together = [commit for own in known.values() for commit in own] if known else None
    return (
        {label: _work(usage[label], own) for label, own in commits.items()},
        _work(Tally(usage[label] for label in known), together),
    )


def _work(usage: Tally, commits: list[Commit] | None) -> Work:
    def cost_of(units: int, among: int) -> Decimal | None:
        is_priced = usage.unpriced_events < usage.events
        return to_dollars(round(usage.cost * units // among, -6)) if among and is_priced else None

    added, removed = sum(c.added for c in commits or ()), sum(c.removed for c in commits or ())
    is_known = commits is not None
    return {
        "commits": len(commits or ()) if is_known else None,
        "lines_added": added if is_known else None,
        "lines_removed": removed if is_known else None,
        "lines_changed": added + removed if is_known else None,
        "usd_per_commit": cost_of(1, len(commits or ())),
        "usd_per_thousand_lines": cost_of(1000, added + removed),
    }
