"""Usage by project."""

from collections import defaultdict
from datetime import datetime
from typing import cast

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import trim
from tokenbook.reports.engine.tally import Key, Tally, costliest, nest, ranked_rows, ratio
from tokenbook.reports.engine.values import Report, Totals


class ProjectUse(Totals):
    """With --git, it has the keys of `git_work.Work` too."""

    project: str
    path: str
    repository: str
    share: float | None
    active_days: int
    last: datetime
    models: list[Totals]


class Projects(Report[ProjectUse, Totals]):
    omitted: int
    summary: dict[str, object]


def projects(context: Context, *, top: int = 0, git: bool = False) -> Projects:
    tallies: dict[Key, Tally] = defaultdict(Tally)
    days: dict[str, set[object]] = defaultdict(set)
    for (label, day), usage, charge in context.charged("project", "day"):
        tallies[label, usage.model].add(usage, charge)
        days[label].add(day)
    models = nest(tallies, 1)
    sums = {key: Tally(parts.values()) for key, parts in models.items()}
    total = Tally(sums.values())
    shown, omitted = trim(costliest(sums), top)
    rows: list[ProjectUse] = [
        {
            "project": label,
            "path": context.naming.projects[label].path,
            "repository": context.naming.projects[label].repository,
            **tally.totals(),
            "share": ratio(tally.cost, total.cost) if tally.unpriced_events < tally.events else None,
            "active_days": len(days[label]),
            "last": context.zone.moment(tally.last),
            "models": ranked_rows(models[label,], "model"),
        }
        for (label,), tally in shown
    ]
    summary: dict[str, object] = {"active_days": len(set().union(*days.values()))}
    if git:
        from tokenbook.reports.engine.git_work import git_work

        work, together = git_work(context, {label: tally for (label,), tally in sums.items()}, days)
        rows = [cast(ProjectUse, {**row, **work[row["project"]]}) for row in rows]
        summary.update(together)
    return {**context.envelope("projects", rows, total.totals()), "omitted": omitted, "summary": summary}
