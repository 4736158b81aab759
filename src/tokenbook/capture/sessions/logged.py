"""The usage that one run of an agent added to its own logs."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tokenbook.capture.providers.reader import Counters
from tokenbook.ledger.identity import merged
from tokenbook.sources.discovery import Search
from tokenbook.sources.log import Log
from tokenbook.sources.registry import all_sources
from tokenbook.usage.fields import COUNTS
from tokenbook.usage.records import Sighting

_HOME_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}
_COARSEST_MTIME_SECONDS = 2


class Run(NamedTuple):
    agent: str
    session: str
    words: Sequence[str]  # Of its command.
    started: float  # In Unix seconds.
    env: Mapping[str, str] | None  # Where that is not our own.


class Logged(NamedTuple):
    usage: list[Counters]  # By model and tier, with subagents and side calls.
    continues: bool  # The session has requests from before the run.


def _sightings(run: Run) -> Iterator[Sighting]:
    """Of the logs that changed, and of a fork's parent: an older Codex gives the copies new times."""
    source, homes = all_sources()[run.agent], []
    if (env := run.env) is not None:
        homes = [env.get(_HOME_VARIABLES[run.agent]) or os.path.join(env.get("HOME", "~"), f".{run.agent}")]
    named = tuple(f"-{word}.jsonl" for word in run.words)
    for path in Search(source, homes).logs:
        with suppress(Exception):  # A damaged log must not cost the agent's exit status.
            if path.endswith(named) or os.path.getmtime(path) >= run.started - _COARSEST_MTIME_SECONDS:
                yield from (record for record in source.reader()(Log(path)) if isinstance(record, Sighting))


def logged_usage(run: Run) -> Logged | None:
    """None if no log has the session."""
    sightings = list(_sightings(run))
    if not (times := [each.at.timestamp() for each in sightings if each.origin.session == run.session]):
        return None
    groups: defaultdict[tuple[str, str], list[Sighting]] = defaultdict(list)
    for request in merged(sightings):
        if (
            request.counted
            and request.origin.session == run.session
            and request.at.timestamp() >= run.started
        ):
            groups[request.model, request.tier].append(request)
    usage: list[Counters] = [
        {
            "model": model,
            "tier": tier or None,
            "requests": len(requests) if all(request.single for request in requests) else None,
            **{name: sum(getattr(request, name) for request in requests) for name in COUNTS},
        }
        for (model, tier), requests in groups.items()
    ]
    return Logged(usage, min(times) < run.started)
