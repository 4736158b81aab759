"""What takes all of a session's files to work out: its side calls, and its subagents' final output."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from tokenbook.sources.agents.claude import model_calls
from tokenbook.sources.agents.claude.cost_state import ended_runs, side_calls
from tokenbook.sources.agents.claude.lines import Usage
from tokenbook.sources.agents.claude.transcript import Trail, prompt_counts, read, trail_of
from tokenbook.sources.locations.embedded import MODEL_CALLS, session_folder
from tokenbook.sources.log import Log
from tokenbook.usage.looks import stamp_of
from tokenbook.usage.records import Record, Sighting

_CALLS = "calls"


class Basis(Struct):
    """What the records from beyond a transcript rest on. A subagent still at work is no part of it."""

    is_linked: bool = False  # To a pull request, for which the requests of all its files count.
    names: set[str] = set()  # The files that matter whatever they hold.
    until: float = 0  # Any other does if it has a request before this Unix time.
    stamps: dict[bytes, str] = {}  # Of all the session's files, by path.
    used: set[bytes] = set()  # Those that mattered.

    def takes(self, file: str, name: str, requests_in: Callable[[str], list[Sighting]]) -> bool:
        return (
            self.is_linked
            or name in self.names
            or (self.until > 0 and any(request.at.timestamp() < self.until for request in requests_in(file)))
        )


def has_moved(path: str, basis: Basis) -> bool:
    if not basis.names:
        return False
    files = _files_of(path)
    before, basis.stamps = basis.stamps, _stamps(files)
    return any(basis.stamps.get(file) != before.get(file) for file in basis.used) or any(
        basis.takes(file, name, _requests_in)
        for file, name in files.items()
        if basis.stamps[key := os.fsencode(file)] != before.get(key)
    )


def beyond_transcript(path: str, trail: Trail, basis: Basis) -> Iterator[Sighting]:
    """To be run once the transcript has been read."""
    if not (trail.reaches_out or (trail.links and trail.is_whole)):
        if trail.is_whole:
            basis.names = set()
        return
    if not trail.is_whole:
        trail = trail_of(path)
    files = _files_of(path)
    by_name = {name: file for file, name in files.items()}
    requests_in = cache(_requests_in)
    if not basis.names:  # Else `has_moved` took them.
        basis.stamps = _stamps(files)
    basis.is_linked = bool(trail.links)
    basis.until = max((end for _, _, end in ended_runs(trail)), default=0)
    # One that works in the background is reported as it starts, with no usage.
    over = (report for at, report in trail.reports if report.usage or at.timestamp() < basis.until)
    basis.names = {_CALLS, *(f"agent-{report.agentId}" for report in over)}
    basis.used = {os.fsencode(file) for file, name in files.items() if basis.takes(file, name, requests_in)}
    logged = list(trail.requests)
    # The times of requests that a total holds and whose file is gone. The ledger may still have them.
    gone = trail.compactions if trail.marks_originals and _CALLS not in by_name else []

    for at, report in trail.reports:
        name = f"agent-{report.agentId}"
        # Old builds keep a subagent's file beside its parent's, as all builds do for a subagent's subagent.
        file = by_name.get(name) or os.path.join(os.path.dirname(path), f"{name}.jsonl")
        if os.path.isfile(file):
            files[file] = name
        else:
            gone = [*gone, at]
        if report.usage:
            own = [request for request in trail.requests if request.origin.subagent == report.agentId]
            for final in _with_final_output(
                [*own, *(requests_in(file) if file in files else ())], report.usage
            ):
                logged.append(final)
                yield final
    if trail.totals:
        logged += [request for file in files for request in requests_in(file)]
        yield from side_calls(path, trail, logged, gone)


def subagents_records(path: str) -> Iterator[Record]:
    for file in sorted(_files_of(path)):
        with suppress(OSError):  # Its own read reports that.
            log = Log(file)
            yield from model_calls.read(log) if file.endswith(MODEL_CALLS) else read(log, Trail())


def _files_of(path: str) -> dict[str, str]:
    """The logs in a transcript's folder, with their names."""
    return {
        os.path.join(folder, name): name.partition(".jsonl")[0]
        for folder, _, names in os.walk(session_folder(path))
        for name in names
        if name.endswith((".jsonl", ".jsonl.zst", MODEL_CALLS))
    }


def _stamps(files: Iterable[str]) -> dict[bytes, str]:
    return {os.fsencode(file): str(stamp_of(file)) for file in files}


def _requests_in(path: str) -> list[Sighting]:
    return list(model_calls.read(Log(path))) if path.endswith(MODEL_CALLS) else trail_of(path).requests


def _with_final_output(requests: list[Sighting], usage: Usage) -> Iterator[Sighting]:
    """A subagent's last reply can keep a placeholder, while its report to the parent has the true count."""
    counts, output = prompt_counts(usage), usage.output_tokens or 0
    lines = [line for line in requests if (line.input, line.cache_read, line.cache_write) == counts]
    if lines and output > max(line.output for line in lines):
        thinking = usage.output_tokens_details and usage.output_tokens_details.thinking_tokens
        yield replace(lines[-1], output=output, reasoning=thinking or lines[-1].reasoning)
