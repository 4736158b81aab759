"""A source for a made-up agent, Acme, which writes one JSON line per request.

Put this file where Python finds it, and name it in config.toml:

    [sources]
    modules = ["acme_source"]
"""

from collections.abc import Iterator

from msgspec import Struct

from tokenbook.sources.log import Log
from tokenbook.sources.source import Source
from tokenbook.usage.records import Count, Origin, Sighting, Time, identity


class Row(Struct):  # Content has no field here, so it is never decoded.
    id: str
    at: Time
    session: str
    cwd: str
    model: str
    prompt_tokens: Count  # Includes cached_tokens.
    output_tokens: Count
    cached_tokens: Count = 0


def read(log: Log) -> Iterator[Sighting]:
    for row in log.rows(Row):  # Only new lines. One that does not fit `Row` is counted as rejected.
        yield Sighting(
            key=identity("acme", row.id),
            at=row.at,
            origin=Origin(row.session, row.cwd),
            model=row.model,
            input=row.prompt_tokens - row.cached_tokens,
            cache_read=row.cached_tokens,
            output=row.output_tokens,
        )


SOURCE = Source("acme", roots=["$ACME_HOME/logs | ~/.acme/logs"], patterns=["**/*.jsonl"], read=read)
