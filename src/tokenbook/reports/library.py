"""Reports for Python programs."""

import logging
import os
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any

from tokenbook.reports.answer import answer
from tokenbook.reports.catalog import kind_of
from tokenbook.reports.engine.opening import Access
from tokenbook.reports.engine.selection import Selection
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import FILTERS
from tokenbook.usage.spelling import did_you_mean

_log = logging.getLogger("tokenbook")
_Answer = tuple[Mapping[str, Any], list[str]]


def report(name: str = "daily", **options: Any) -> dict[str, Any]:
    """What `tokenbook NAME --json` prints, with dollars as Decimal, and dates and times as such.

    Options are named like the command's flags: `report("monthly", since="2026-01-01", by="project")`.
    `source_dirs={"claude": path}` stands for --source-dir. The command's notes go to the logger "tokenbook".
    """
    if name == "statement":
        result, notes = _statement(_given(name, options, "client", "month", "by", "timezone"))
    elif name == "budget":
        result, notes = _budget(_given(name, options, "top"))
    else:
        result, notes = _of_the_catalog(name, options)
    for note in notes:
        _log.info("%s", note)
    return dict(result)


def _given(name: str, options: dict[str, Any], *own: str) -> dict[str, Any]:
    known = [*Access._fields, *own]
    for option in options:
        if option not in known:
            raise UsageError(f"The {name} report has no option {option!r}.{did_you_mean(option, known)}")
    return {option: _as_typed(value) for option, value in options.items() if value is not None}


def _of_the_catalog(name: str, options: dict[str, Any]) -> _Answer:
    kind = kind_of(name)
    dates = [field for field in Selection._fields if field != "filters"]
    if not kind.priced:
        dates.remove("priced_as")
    given = _given(name, options, *dates, *FILTERS, *(option.name for option in kind.options))

    def taken(names: Iterable[str]) -> dict[str, Any]:
        return {option: given.pop(option) for option in names if option in given}

    access, selection = Access(**taken(Access._fields)), Selection(**taken(dates), filters=taken(FILTERS))
    return answer(name, access, selection, **given)


def _statement(given: dict[str, Any]) -> _Answer:
    """It only reads: without a `month`, it lists them."""
    from tokenbook.reports.billing.statements import Statements

    client, month, by = given.pop("client", None), given.pop("month", None), given.pop("by", ())
    zone = given.pop("timezone", None)
    statements = Statements(Access(**given), zone)
    return statements.show(client or "", month, by) if month else statements.listing(client), statements.notes


def _budget(given: dict[str, Any]) -> _Answer:
    from tokenbook.reports.budgets.answer import answer

    top = given.pop("top", 10)
    return answer(Access(**given), top)


def _as_typed(value: Any) -> Any:
    """A path or a time zone object, as it would be written on the command line."""
    if isinstance(value, list | tuple):
        return list(map(_as_typed, value))
    if isinstance(value, os.PathLike):
        return os.path.abspath(os.path.expanduser(value))
    return str(value) if isinstance(value, tzinfo) else value
