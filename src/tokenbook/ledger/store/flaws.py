"""What could not be used of a log, as `files.rejected` holds it: JSON, by reason."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from tokenbook.ledger.errors import DamagedRowError


class Flaw(NamedTuple):
    records: int
    line: int = 0  # Of the first, or 0 if unknown.
    passing: bool = False  # Usage that the log lacks so far. Otherwise records that were rejected.


def decoded(stored: str | None) -> dict[str, Flaw]:
    try:
        flaws = json.loads(stored or "{}").items()
        return {reason: Flaw(int(n), int(line), bool(passing)) for reason, (n, line, passing) in flaws}
    except (ValueError, TypeError, AttributeError) as error:
        raise DamagedRowError("a log's count of rejected records is damaged") from error


def encoded(flaws: Mapping[str, Flaw]) -> str | None:
    return json.dumps(flaws) if flaws else None


def continued(before: Mapping[str, Flaw], appended: Mapping[str, Flaw]) -> dict[str, Flaw]:
    """Of a log whose earlier lines were not read again."""
    return added({reason: flaw for reason, flaw in before.items() if not flaw.passing}, appended)


def added(some: Mapping[str, Flaw], more: Mapping[str, Flaw]) -> dict[str, Flaw]:
    flaws = dict(some)
    for reason, flaw in more.items():
        earlier = flaws.get(reason)
        flaws[reason] = earlier._replace(records=earlier.records + flaw.records) if earlier else flaw
    return flaws
