"""Reserve a session's row, run the agent's command, and finalize the row with its usage."""

import os
import sys
from collections.abc import Sequence
from typing import IO, Any

from tokenbook.capture.core import Core
from tokenbook.capture.metrics import clean
from tokenbook.capture.reading import find_job, job_key
from tokenbook.capture.rows import TOKEN_COUNTERS, Ending, Entry, State, now_us
from tokenbook.capture.sessions.command import agent_of, arguments_of, model_of, values_of
from tokenbook.capture.sessions.logged import Run, logged_usage
from tokenbook.capture.sessions.process import run_process
from tokenbook.capture.sessions.statistics import AGENTS, Statistics, since
from tokenbook.capture.stores.database import Database

# With these words, the statistics include the session's earlier runs.
_CONTINUING = {"claude": {"--resume", "-r", "--continue", "-c"}, "codex": {"resume", "fork"}}


def _tokens(metrics: Sequence[Entry]) -> int:
    return sum(entry.get(name, 0) for entry in metrics for name in TOKEN_COUNTERS)


def _earlier_totals(database: Database, agent: str, session: str | None, words: Sequence[str]) -> list[Entry]:
    """What the last recorded run printed: of this session, else of one that the command names to fork."""
    jobs = (find_job(database, job_key(f"{agent}:{name}")) for name in (session, *words))
    return next((job[2] for job in jobs if job), [])


def run_session(
    core: Core, command: Sequence[str], agent: str | None, output: IO[bytes] | None, **options: Any
) -> int:
    agent, words = agent_of(command, agent), arguments_of(command)
    prints_json = "--json" in words or "json" in "".join(values_of(words, "--output-format", "-o"))
    # An interactive agent needs the terminal itself, and prints no statistics that could be read.
    is_watched = output is not None or prints_json or not os.isatty(1)
    statistics = Statistics(agent)
    if sys.stdout:
        sys.stdout.flush()

    call = core.new_call("session", AGENTS[agent][0], model_of(words), agent)
    core.reserve(call)
    try:
        status = run_process(command, statistics.feed if is_watched else None, output, **options)
    except BaseException as error:
        core.writer.wait(core.fail(call, error))
        raise
    statistics.feed(b"\n")
    state: State = "succeeded" if status == 0 else "failed" if status > 0 else "unknown"
    totals, finished = clean(statistics.metrics, core.labels), now_us()
    session = statistics.session
    key = job_key(f"{agent}:{session}") if session and totals else None
    logged = None
    if session and agent != "gemini":
        logged = logged_usage(Run(agent, session, words, call.started_us / 1e6, options.get("env")))
    # A script can hide the words, but not the session's log.
    continues = not _CONTINUING.get(agent, set()).isdisjoint(words) or (logged and logged.continues)
    # Claude Code's statistics of a new session are whole. Codex's lack subagents, compactions and the tier.
    if agent == "claude" and totals and not continues:
        logged = None

    def settle(database: Database) -> Ending:
        metrics = totals
        if continues and (earlier := _earlier_totals(database, agent, session, words)):
            metrics = clean(since(earlier, totals), core.labels)
        # Where the logs bear them out, Claude Code's own dollars are kept.
        has_dollars = any("estimated_usd" in entry for entry in metrics)
        if logged and not (has_dollars and _tokens(metrics) == _tokens(logged.usage)):
            metrics = clean(logged.usage, core.labels)
        return Ending(call, state, finished, None, metrics or None, key, totals if key else None)

    core.writer.wait(core.writer.submit(settle))
    return status
