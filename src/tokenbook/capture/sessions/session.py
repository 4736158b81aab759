"""Reserve a session's row, run the agent's command, and finalize the row with its usage."""

import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import IO, Any

from tokenbook.capture.core import Core, now_us
from tokenbook.capture.metrics import clean
from tokenbook.capture.reading import find_job, job_key
from tokenbook.capture.rows import TOKEN_COUNTERS, Ending, Entry, State
from tokenbook.capture.sessions.logged import Run, logged_usage
from tokenbook.capture.sessions.process import run_process
from tokenbook.capture.sessions.statistics import AGENTS, Statistics, since
from tokenbook.capture.stores.database import Database
from tokenbook.usage.errors import UsageError

# With these words, the statistics include the session's earlier runs.
_CONTINUING = {"claude": {"--resume", "-r", "--continue", "-c"}, "codex": {"resume", "fork"}}


def _option(words: Sequence[str], *flags: str) -> str | None:
    return next((value for flag, value in pairwise(words) if flag in flags), None)


def _model(words: Sequence[str]) -> str | None:
    """Codex also takes it as the setting `-c model="NAME"`."""
    settings = (value.partition("=") for flag, value in pairwise(words) if flag in ("-c", "--config"))
    named = [name.strip("\"' ") for key, _, name in settings if key.strip() == "model"]
    return _option(words, "--model", "-m") or next(reversed(named), None)


def agent_of(command: Sequence[str], agent: str | None) -> str:
    if not command:
        raise UsageError("Give the command to run, as in: tokenbook run -- claude -p PROMPT")
    name = agent or os.path.splitext(os.path.basename(command[0]))[0].lower()
    if name not in AGENTS:
        raise UsageError(
            f"{name!r} is not one of {', '.join(AGENTS)}. If the command starts one, name it with --agent."
        )
    return name


def arguments_of(command: Sequence[str]) -> list[str]:
    """With `--flag=value` as two words."""
    return [part for word in command[1:] for part in (word.split("=", 1) if word[:1] == "-" else [word])]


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
    prints_json = "--json" in words or "json" in (_option(words, "--output-format", "-o") or "")
    # An interactive agent needs the terminal itself, and prints no statistics that could be read.
    is_watched = output is not None or prints_json or not os.isatty(1)
    statistics = Statistics(agent)
    if sys.stdout:
        sys.stdout.flush()

    call = core.new_call("session", AGENTS[agent][0], _model(words), agent)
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
    continues = not _CONTINUING.get(agent, set()).isdisjoint(words)
    logged = None
    # Claude Code's statistics of a new session are whole. Codex's lack subagents, compactions and the tier.
    if session and agent != "gemini" and (agent == "codex" or continues or not totals):
        logged = logged_usage(Run(agent, session, words, call.started_us / 1e6, options.get("env")))

    def settle(database: Database) -> Ending:
        metrics = totals
        if continues and (earlier := _earlier_totals(database, agent, session, words)):
            metrics = clean(since(earlier, totals), core.labels)
        # Where the logs bear them out, Claude Code's own dollars are kept.
        has_dollars = any("estimated_usd" in entry for entry in metrics)
        if logged is not None and not (has_dollars and _tokens(metrics) == _tokens(logged)):
            metrics = clean(logged, core.labels)
        return Ending(call, state, finished, None, metrics or None, key, totals if key else None)

    core.writer.wait(core.writer.submit(settle))
    return status
