"""Time tokenbook beside ccusage and tokscale on one corpus, in interleaved rounds.

    python -m bench.versus CORPUS [--rounds 3]

CORPUS is a folder made by bench.corpus or bench.multiply. Each tool prints its monthly report as JSON:
  cold    with no stored state (the logs are in the page cache)
  warm    again, nothing changed
  append  after the largest Claude Code log gained a line
  new     after a session began in that log's folder
  table   with no stored state, in a terminal: until the table of the corpus's last 30 days is shown
A figure is the best round's wall time for the whole process; a ratio is the fastest peer's time over
tokenbook's. A wrong total from tokenbook stops the benchmark. The logs are restored afterwards.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path

from bench.timing import PEERS, TOKENBOOK, Run, environment, peer_command, run, until_shown

STAGES = ("cold", "warm", "append", "new")
APPENDED = (
    b'{"type":"user","message":{"role":"user","content":"go on"},"timestamp":"2026-12-20T00:00:00.000Z"}\n'
)


def one_round(command: list[str], corpus: Path, log: Path) -> tuple[dict[str, Run], int]:
    """The run of each stage, and the bytes that the tool stored."""
    before, new, runs = log.stat(), log.with_name("a-new-session.jsonl"), {}
    with tempfile.TemporaryDirectory() as state:
        try:
            for stage in STAGES:
                if stage == "append":
                    with log.open("ab") as file:
                        file.write(APPENDED)
                elif stage == "new":
                    new.write_bytes(APPENDED)
                runs[stage] = run(command, environment(corpus / "home", state))
        finally:
            new.unlink(missing_ok=True)
            os.truncate(log, before.st_size)
            os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
            time.sleep(0.1)  # No answer is kept of a log that has only just changed.
        return runs, sum(path.stat().st_size for path in Path(state).rglob("*") if path.is_file())


def last_day(corpus: Path) -> date:
    with tempfile.TemporaryDirectory() as state:
        days = run([TOKENBOOK, "daily", "--all", "--json"], environment(corpus / "home", state))
    return date.fromisoformat(json.loads(days.output)["rows"][-1]["period"])


def first_table(command: list[str], corpus: Path) -> Run:
    with tempfile.TemporaryDirectory() as state:
        return until_shown(command, environment(corpus / "home", state), b"Total")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args(argv)
    commands = {name: peer_command(name) for name in PEERS} | {"tokenbook": [TOKENBOOK, "monthly", "--json"]}
    since = str(last_day(args.corpus) - timedelta(29))
    tables = {
        "ccusage": peer_command("ccusage", "daily", "--since", since.replace("-", "")),
        "tokscale": peer_command("tokscale", "--light", "--since", since),
        "tokenbook": [TOKENBOOK, "--since", since],
    }
    log = max((args.corpus / "home/.claude").rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    expected = json.loads((args.corpus / "expected.json").read_text())

    runs: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for _ in range(args.rounds):
        for name, command in commands.items():
            stages, stored = one_round(command, args.corpus, log)
            for stage, result in stages.items():
                runs[name, stage].append(result)
        for name, command in tables.items():
            runs[name, "table"].append(first_table(command, args.corpus))
        for stage in STAGES:
            totals = json.loads(runs["tokenbook", stage][-1].output)["totals"]
            if totals["total"] != expected.setdefault("total", totals["total"]):
                sys.exit(f"tokenbook's {stage} total is wrong")

    best = {key: min(results) for key, results in runs.items()}
    for name in commands:
        own = {stage: best[name, stage] for stage in (*STAGES, "table")}
        figures = (
            f"{stage} {result.seconds:7.3f} s {result.megabytes:5} MB  " for stage, result in own.items()
        )
        print(f"{name:10}", *figures)
    ratios = {
        s: min(best[peer, s].seconds for peer in PEERS) / best["tokenbook", s].seconds
        for s in (*STAGES, "table")
    }
    print(*(f"{stage} {ratio:.2f}x" for stage, ratio in ratios.items()), sep=", ")
    print(f"{totals['events']:,} events, {stored / totals['events']:.0f} ledger bytes each")


if __name__ == "__main__":
    main()
