"""Every benchmark, on a small input and on one ten times as large: `python -m bench [NAME...]`.

The large inputs are those of docs/performance.md. Each benchmark also runs alone, with options of its own:
`python -m bench.NAME --help`.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ON_A_CORPUS = ("versus", "reports", "commands")
# The option that sets the size, and the large size.
SIZED = {
    "passing": ("--requests", 20_000),
    "limits": ("--events", 1_500_000),
    "care": ("--events", 1_500_000),
    "dashboard": ("--events", 1_500_000),
    "capture": ("--calls", 1_000_000),
    "caps": ("--calls", 1_000_000),
    "database_append": ("--requests", 130_000),
    "sources": ("--requests", 100_000),
    "team": ("--events", 1_000_000),
    "proxy": ("--milliseconds", 3000),
}
FURTHER = {"sources": ["--rounds", "1"]}  # Three rounds of every agent would take longer than all the rest.


def _run(name: str, *words: str) -> None:
    # A child's peak memory starts at its parent's, so no benchmark may inherit what another has loaded.
    subprocess.run([sys.executable, "-m", f"bench.{name}", *words], check=True)


def main() -> None:
    known = [*ON_A_CORPUS, *SIZED]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="by default a fresh one")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    args = parser.parse_args()
    if unknown := set(args.names).difference(known):
        parser.error(f"no benchmark is called {unknown.pop()!r}")

    for divisor in (10,) if args.small else (10, 1):
        with tempfile.TemporaryDirectory() as folder:
            for name in args.names or known:
                if name in SIZED:
                    option, size = SIZED[name]
                    words, label = [option, str(size // divisor)], f"{size // divisor:,} {option[2:]}"
                else:
                    if not Path(folder, "home").exists():
                        _run("corpus", folder, "--mb", str(1000 // divisor), "--seed", str(args.seed))
                    words, label = [folder], f"{1000 // divisor:,} MB of logs, seed {args.seed}"
                print(f"\n## {name}: {label}", flush=True)
                _run(name, *words, *FURTHER.get(name, []))


main()
