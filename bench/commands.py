"""Time the library, and the commands that no other benchmark covers: `python -m bench.commands CORPUS`."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.timing import TOKENBOOK, environment, run

COMMANDS = (
    "--help", "config", "prices", "prices gpt-5", "completion bash", "collect", "daily --demo", "calls",
    "machine list", "monthly --no-history", "monthly --source codex", "tools", "blocks", "limits --all",
    "advise", "advise --all", "plan", "hourly", "budget", "monthly --priced-as gpt-5", "monthly --by pr",
    "monthly --by account", "monthly --by client", "session", "session --top 0", "projects --git",
    "statement", "setup", "import --list", "doctor",
)  # fmt: skip
_LIBRARY = """
import time, tokenbook
for _ in range(3):
    began = time.perf_counter()
    tokenbook.report("monthly")
    print(time.perf_counter() - began)
"""


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as state:
        env = environment(args.corpus / "home", state)
        first, *later = map(float, run([sys.executable, "-c", _LIBRARY], env).output.split())
        print(f"{'tokenbook.report(), cold':32}{first * 1000:8.0f} ms")
        print(f"{'tokenbook.report(), again':32}{min(later) * 1000:8.0f} ms")
        for words in COMMANDS:
            best = min(run([TOKENBOOK, *words.split()], env) for _ in range(args.rounds))
            print(f"{words:32}{best.seconds * 1000:8.0f} ms {best.megabytes:5} MB")


if __name__ == "__main__":
    main()
