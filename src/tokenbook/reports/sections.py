"""`--by` for a report whose rows it does not split: the report is made again for each name."""

from collections.abc import Callable
from typing import Any, cast

from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.selection import Names, listed
from tokenbook.reports.engine.tally import costliest
from tokenbook.reports.engine.values import AnyReport, Report
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import SECTIONS


def in_sections(context: Context, build: Callable[[Context], AnyReport], by: Names) -> AnyReport:
    """Each row names its section. `sections` has what else each report holds, such as its totals."""
    if len(chosen := listed(by)) != 1 or (dimension := chosen[0]) not in SECTIONS:
        raise UsageError(
            f"Here --by takes one of {', '.join(SECTIONS)}. The reports by period take more, and several."
        )
    whole = build(context)
    names = [name for (name,), _ in costliest(context.tally(dimension))]
    # A limit can be in use with no usage here.
    names += [row[dimension] for row in whole["rows"] if row.get(dimension)]
    rows: list[dict[str, Any]] = []
    sections: list[dict[str, Any]] = []
    for name in dict.fromkeys(names):
        report = build(context.only(dimension, name))
        rows += [{**row, dimension: name} for row in report["rows"]]
        own = {key: value for key, value in report.items() if key not in Report.__annotations__}
        sections.append({dimension: name, "totals": report["totals"], **own})
    omitted = {"omitted": sum(section["omitted"] for section in sections)} if "omitted" in whole else {}
    return cast(AnyReport, {**whole, **omitted, "rows": rows, "by": chosen, "sections": sections})
