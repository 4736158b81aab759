"""The range and filters that a reader has chosen on the page, within those of the command."""

from collections.abc import Collection, Mapping
from datetime import date

from tokenbook.reports.dashboard.facts import dimensions
from tokenbook.reports.engine.context import Context
from tokenbook.reports.engine.dates import Span
from tokenbook.usage.fields import DIMENSIONS


def chosen(context: Context, since: date, until: date, names: Mapping[str, str]) -> Context:
    """Names are whole and exact, unlike typed ones. Any that is of no dimension is passed over."""
    where: dict[str, Collection[str]] = dict(context.where)
    for dimension in names.keys() & dimensions(context):
        parts, name = DIMENSIONS[dimension].named_from, names[dimension]
        stored = context.naming.choices(dimension).get(name, []) if parts else [(name,)]
        for at, part in enumerate(parts or [dimension]):
            kept = {values[at] for values in stored}
            where[part] = kept.intersection(where.get(part, kept))
    span = Span(max(since, context.span.since or since), min(until, context.span.until or until))
    return context.narrowed(span, **where)
