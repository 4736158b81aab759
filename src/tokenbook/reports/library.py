"""Reports for Python programs."""

import logging
import os
from collections.abc import Iterable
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


def report(name: str = "daily", **options: Any) -> dict[str, Any]:
    """What `tokenbook NAME --json` prints, with dollars as Decimal, and dates and times as such.

    Options are named like the command's flags: `report("monthly", since="2026-01-01", by="project")`.
    `source_dirs={"claude": path}` stands for --source-dir. The command's notes go to the logger "tokenbook".
    """
    if name == "statement":
        return _statement(options)
    own = [option.name for option in kind_of(name).options]
    dates = [field for field in Selection._fields if field != "filters"]
    if not kind_of(name).priced:
        dates.remove("priced_as")
    known = [*Access._fields, *dates, *FILTERS, *own]
    for option in options:
        if option not in known:
            raise UsageError(f"The {name} report has no option {option!r}.{did_you_mean(option, known)}")

    def given(names: Iterable[str]) -> dict[str, Any]:
        return {option: _as_typed(options[option]) for option in names if options.get(option) is not None}

    result, notes = answer(
        name, Access(**given(Access._fields)), Selection(**given(dates), filters=given(FILTERS)), **given(own)
    )
    for note in notes:
        _log.info("%s", note)
    return dict(result)


def _statement(options: dict[str, Any]) -> dict[str, Any]:
    """It only reads: without a `month`, it lists them."""
    from tokenbook.reports.billing.statements import Statements

    known = [*Access._fields, "client", "month", "by", "timezone"]
    for option in options.keys() - known:
        raise UsageError(f"The statement report has no option {option!r}.{did_you_mean(option, known)}")
    given = {option: _as_typed(value) for option, value in options.items() if value is not None}
    client, month, by = given.pop("client", None), given.pop("month", None), given.pop("by", ())
    zone = given.pop("timezone", None)
    statements = Statements(Access(**given), zone)
    result = statements.show(client or "", month, by) if month else statements.listing(client)
    for note in statements.notes:
        _log.info("%s", note)
    return dict(result)


def _as_typed(value: Any) -> Any:
    """A path or a time zone object, as it would be written on the command line."""
    if isinstance(value, list | tuple):
        return list(map(_as_typed, value))
    if isinstance(value, os.PathLike):
        return os.path.abspath(os.path.expanduser(value))
    return str(value) if isinstance(value, tzinfo) else value
