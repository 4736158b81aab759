"""Times doctor, prune and backup on a large ledger: `python -m bench.care [--events N]`."""

import argparse
import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench.large_ledger import build
from bench.timing import TOKENBOOK, environment, run


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_500_000)
    events = parser.parse_args(argv).events
    half_a_year_ago = str(datetime.now(UTC).date() - timedelta(183))
    with tempfile.TemporaryDirectory() as folder:
        home, state = Path(folder, "home"), Path(folder, "state")
        built, env = build(home, state, events), environment(home, state)
        print(f"{events:,} events in {built.store.stat().st_size / 1e6:,.0f} MB")

        def timed(label: str, *words: str) -> None:
            result = run([TOKENBOOK, *words], env)
            print(f"{label:34}{result.seconds:6.2f} s{result.megabytes:6} MB")

        timed("doctor", "doctor")
        timed("backup", "backup", f"{folder}/backup.db")
        timed("prune --suppressed", "prune", "--suppressed")
        timed("prune --suppressed --apply", "prune", "--suppressed", "--apply")
        assert (
            json.loads(run([TOKENBOOK, "monthly", "--json"], env).output)["totals"]["total"] == built.tokens
        )
        timed("prune half of it", "prune", "--departed-before", half_a_year_ago)
        timed("prune half of it, with --apply", "prune", "--departed-before", half_a_year_ago, "--apply")


if __name__ == "__main__":
    main()
