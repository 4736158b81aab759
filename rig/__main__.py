"""Run the real agents against a provider that knows the bill, and print what each tool is short or over.

A line is one turn; the line with the agent's name is their sum. The exit status is 1 if an agent did not
run as scripted. Needs Linux on x86-64, npm, git, tmux, ip and unshare.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.timing import PEERS, peer_command
from rig.agents import AGENTS
from rig.counters import TOOLS
from rig.install import install, install_node, search_path, version
from rig.trial import print_row

# A network with only loopback, and a table of processes that ends with the trial, daemons included.
_ISOLATED = ("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc")


def _absolute(text: str) -> Path:
    return Path(text).expanduser().resolve()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m rig", description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"by default all: {', '.join(AGENTS)}")
    parser.add_argument("--keep", type=_absolute, metavar="DIR", help="keep each home and bill in DIR/AGENT")
    parser.add_argument(
        "--cache",
        type=_absolute,
        default="~/.cache/tokenbook-rig",
        metavar="DIR",
        help="where the agents are installed (%(default)s)",
    )
    parser.add_argument("--no-update", action="store_true", help="run the versions that the cache has")
    options = parser.parse_args()
    names, cache = list(dict.fromkeys(options.agents or AGENTS)), options.cache
    for name in names:
        if name not in AGENTS:
            parser.error(f"{name!r} is not one of {', '.join(AGENTS)}.")
        if options.keep and (options.keep / name).exists():
            parser.error(f"{options.keep / name} exists. Remove it, or keep the homes elsewhere.")
    if missing := [
        program for program in ("npm", "git", "tmux", "ip", "unshare") if not shutil.which(program)
    ]:
        parser.error(f"Install {', '.join(missing)} first.")

    for peer in PEERS:
        peer_command(peer)  # Installs it, while there is a network.
    if not (cache / "node").exists():
        install_node(cache)
    failed = []
    print_row("", "requests", "bill", *TOOLS)
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            try:
                if not (options.no_update and (cache / name).exists()):
                    install(name, cache)
                (folder := (options.keep or Path(scratch)) / name).mkdir(parents=True)
                trial = [name, f"{name} {version(name, cache)}", folder, search_path(name, cache)]
                subprocess.run([*_ISOLATED, sys.executable, "-m", "rig.trial", *trial], check=True)
            except subprocess.CalledProcessError:
                failed.append(name)
            print(flush=True)
    if failed:
        print(f"Not run as scripted: {', '.join(failed)}. --keep saves each turn's output.", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
