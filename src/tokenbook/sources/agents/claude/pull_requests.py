"""Which of a session's requests count for which of the pull requests that it links."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from tokenbook.sources.agents.claude.lines import Row
from tokenbook.usage.records import Message, Origin, Record, Sighting, ToolCall

_REPOSITORY = r"[\w.-]+(?:/[\w.-]+)+"


class Link(NamedTuple):
    pr: str
    at: datetime
    branch: str  # The one that the session was on.


def pull_request(row: Row) -> str:
    """`owner/name#12` for a `pr-link` line. The URL is never kept: it could hold a password."""
    if row.prNumber is None:
        return ""
    in_url = re.search(rf"://[^/]+/({_REPOSITORY}?)/(?:pull|-/merge_requests)/\d", (row.prUrl or "")[:1000])
    repository = row.prRepository or (in_url[1] if in_url else "")
    return f"{repository if re.fullmatch(_REPOSITORY, repository) else ''}#{row.prNumber}"


def with_pull_requests(records: Iterable[Record], links: list[Link], standing: int = 0) -> Iterator[Record]:
    """Work comes before its link, and fixes after it stay on its branch. So a record counts for the next
    link, else the last, among those made on its branch; or among all, if none was.
    """

    @cache
    def choices(origin: Origin) -> list[tuple[datetime, Origin]]:
        near = [link for link in links if link.branch == origin.branch] or links
        return [(link.at, replace(origin, pr=link.pr)) for link in near]

    for record in records:
        if isinstance(record, Sighting | ToolCall | Message) and record.origin.session:
            linked = choices(record.origin)
            origin = next((origin for at, origin in linked if record.at <= at), linked[-1][1])
            yield replace(record, origin=origin, standing=record.standing + standing)
        else:
            yield record
