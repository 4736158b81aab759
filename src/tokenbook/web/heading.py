"""What a page says about its data."""

from tokenbook.reports.dashboard.facts import About, about
from tokenbook.reports.engine.context import Context


def heading(context: Context) -> About:
    """A page about some of a team must not name the rest, whose lacks do not touch its totals."""
    said = about(context)
    if team := context.books.team:
        everyones = team.incomplete()
        others = [lack for lack in said["incomplete"] if lack not in everyones]
        said["incomplete"] = team.incomplete(context.where) + others
    return said
