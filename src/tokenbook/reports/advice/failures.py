"""Runs of tool calls that failed one after the other."""

from bisect import bisect_right
from collections import Counter, defaultdict
from datetime import datetime
from itertools import groupby
from operator import attrgetter, itemgetter

from tokenbook.reports.advice.threads import Finding, Thread
from tokenbook.reports.engine.context import Context
from tokenbook.usage.spelling import plural
from tokenbook.usage.times import milliseconds

SHORTEST_RUN = 3


def failing_runs(threads: list[Thread], context: Context) -> Finding:
    finding = Finding(
        "failing_tools",
        "Open these sessions' timelines, and put what the agent lacked into its instructions.",
    )
    calls: dict[tuple[str, str, str], list[tuple[datetime, bool, str]]] = defaultdict(list)
    for call, result, source, _ in context.ledger("Advice").tool_calls(context.query()):
        if result and result.failed is not None:
            calls[source, call.origin.session, call.origin.subagent].append(
                (call.at, result.failed, call.name)
            )
    runs, tools = 0, Counter[str]()
    for thread in threads:
        for failed, group in groupby(
            sorted(calls.get((*thread.session, thread.subagent), ())), itemgetter(1)
        ):
            if failed and len(run := list(group)) >= SHORTEST_RUN:
                # The first failure and one more try are the price of finding out.
                times = milliseconds(run[SHORTEST_RUN - 2][0]), milliseconds(run[-1][0])
                start, end = (bisect_right(thread.turns, at, key=attrgetter("at")) for at in times)
                if retries := thread.turns[start:end]:
                    finding.add(thread, sum(turn.cost() for turn in retries), *retries)
                    runs += 1
                    tools.update(name for *_, name in run)
    commonest = max(sorted(tools), key=tools.__getitem__, default="")
    finding.evidence = (
        f"{plural(runs, 'run')} of {SHORTEST_RUN} or more failed calls, most of {commonest},"
        f" went on for {plural(finding.requests, 'request')} after the second failure."
    )
    return finding
