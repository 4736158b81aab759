"""Time each usage report, warm, beside its counterpart in ccusage (`daily` where it has none).

    python -m bench.reports CORPUS         a folder made by bench.corpus or bench.multiply
    python -m bench.reports --events N     a made-up ledger of that size, without a peer

A figure is the best round's wall time for the whole process.
"""

import argparse
import json
import tempfile
from pathlib import Path

from bench.large_ledger import build
from bench.timing import TOKENBOOK, environment, peer_command, run

# Each call, and the ccusage command that it is set against.
CALLS = {
    "daily": "daily",
    "daily --all --json": "daily",
    "weekly --all --json": "weekly",
    "monthly --json": "monthly",
    "monthly": "monthly",
    "monthly --by project,branch --csv": "monthly",
    "session": "session",
    "session {id} --timeline": "session",
    "projects": "daily",
    "models": "daily",
    "tools": "daily",
    "blocks": "blocks",
    "limits --last 7 --until 2026-12-18": "daily",
    "compare --last 30": "daily",
    "trends": "daily",
    "trends --all": "daily",
    "trends --metric hours": "daily",
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("corpus", nargs="?", type=lambda text: Path(text).resolve())
    size.add_argument("--events", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as state:
        home = (args.corpus or Path(state)) / "home"
        if args.events:
            build(home, Path(state), args.events)
        env = environment(home, state)
        sessions = json.loads(run([TOKENBOOK, "session", "--json"], env).output)

        def best(command: list[str]) -> float:
            return min(run(command, env).seconds for _ in range(args.rounds))

        peers = {
            name: best(peer_command("ccusage", name, "--json")) for name in set(CALLS.values()) if args.corpus
        }
        for call, peer in CALLS.items():
            seconds = best([TOKENBOOK, *call.format(id=sessions["rows"][0]["session"]).split()])
            against = f"  ccusage {peer} {peers[peer]:.2f} s, {peers[peer] / seconds:.1f}x" if peers else ""
            print(f"{call:34} {seconds * 1000:6.0f} ms{against}", flush=True)
        export = run([TOKENBOOK, "events"], env)
        print(f"events: {sessions['totals']['events']:,} in {export.seconds:.1f} s and {export.megabytes} MB")


if __name__ == "__main__":
    main()
