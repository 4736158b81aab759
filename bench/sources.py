"""Time each source beside ccusage and tokscale, on a large generated input of its own format.

Each tool prints its monthly report as JSON: cold, with no stored state, and then warm. A figure is the best
round's wall time for the whole process. A ratio is the fastest peer's time over tokenbook's, among the
peers that find usage in that format, right or wrong. Beside a peer's times is its total as a share of the
true one, if they differ. A tokenbook run whose total is wrong stops the benchmark.
"""

import argparse
import json
import pkgutil
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from bench import formats
from bench.timing import PEERS, TOKENBOOK, environment, peer_command, run

SOURCES = sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(formats.__path__))
_TOKSCALE_COUNTERS = ("input", "output", "cacheRead", "cacheWrite", "reasoning")


class Timing(NamedTuple):
    cold: float
    warm: float
    tokens: int  # As the tool reports them.


def generate(source: str, folder: Path, requests: int, seed: int = 0) -> int:
    """Writes `folder/logs` unless it is there, and returns the total of its tokens."""
    expected = folder / "total"
    if not expected.exists():
        totals = []

        def counted():
            for session in formats.sessions(requests, seed):
                totals.extend(request.total for request in session.requests)
                yield session

        shutil.rmtree(folder, ignore_errors=True)
        (folder / "logs").mkdir(parents=True)
        import_module(f"bench.formats.{source.replace('-', '_')}").write(folder / "logs", counted())
        expected.write_text(str(sum(totals)))
    return int(expected.read_text())


def one_round(tool: str, logs: Path, patience: int) -> Timing | str:
    """Or why a peer has no figures."""
    with tempfile.TemporaryDirectory() as scratch:
        env = environment(logs, scratch)
        # Some agents keep their logs under the same variables as the tools keep their state.
        for variable, usual in (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")):
            Path(env[variable]).mkdir()
            for agent in (logs / usual).glob("*"):
                Path(env[variable], agent.name).symlink_to(agent)
        if tool == "tokenbook":
            time.sleep(0.1)  # No answer is kept of a folder that has only just been made.
            cold, warm = (run([TOKENBOOK, "monthly", "--json"], env) for _ in range(2))
            reports = [json.loads(done.output) for done in (cold, warm)]
            if reports[0]["incomplete"] or reports[0]["totals"] != reports[1]["totals"]:
                sys.exit(f"The reports for {logs} are incomplete, or differ: {reports}")
            return Timing(cold.seconds, warm.seconds, reports[0]["totals"]["total"])
        command = ["timeout", str(patience), *peer_command(tool)]
        try:
            cold = run(command, env)
            if not (tokens := _peers_total(json.loads(cold.output))):
                return "finds nothing"
            return Timing(cold.seconds, run(command, env).seconds, tokens)
        except SystemExit as failure:
            return f"over {patience} s" if "exited with 124:" in str(failure) else "fails"


def _peers_total(report: dict) -> int:
    if "entries" in report:  # tokscale states no total, and keeps reasoning beside output.
        return sum(month[counter] for month in report["entries"] for counter in _TOKSCALE_COUNTERS)
    return (report.get("totals") or {}).get("totalTokens", 0)


def measure(logs: Path, total: int, rounds: int, peers: list[str], patience: int) -> dict[str, Timing | str]:
    """The best of interleaved rounds, by tool."""
    best: dict[str, Timing | str] = {}
    for _ in range(rounds):
        for path in filter(Path.is_file, logs.rglob("*")):  # Or the first tool would wait for the disk.
            with path.open("rb") as file:
                while file.read(2**20):
                    pass
        for tool in ("tokenbook", *peers):
            if isinstance(earlier := best.get(tool), str):
                continue
            best[tool] = now = one_round(tool, logs, patience)
            if tool == "tokenbook" and now.tokens != total:
                sys.exit(f"The total for {logs} is {now.tokens}, not {total}.")
            if earlier and isinstance(now, Timing):
                best[tool] = Timing(min(now.cold, earlier.cold), min(now.warm, earlier.warm), now.tokens)
    return best


def describe(source: str, logs: Path, best: dict[str, Timing | str]) -> str:
    megabytes = sum(path.stat().st_size for path in logs.rglob("*") if path.is_file()) // 2**20
    own, *peers = (timing for timing in best.values() if isinstance(timing, Timing))
    cells = [source, f"{megabytes} MB"]
    for timing in best.values():
        if isinstance(timing, str):
            cells.append(timing)
        else:
            share = "" if timing.tokens == own.tokens else f", total {timing.tokens / own.tokens:.2%}"
            cells.append(f"{timing.cold:.3f} / {timing.warm:.3f}{share}")
    cells.append(f"{min(peer.cold for peer in peers) / own.cold:.2f}x" if peers else "")
    cells.append(f"{min(peer.warm for peer in peers) / own.warm:.1f}x" if peers else "")
    return _table_row(cells)


def _table_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="*", help=f"by default all: {', '.join(SOURCES)}")
    parser.add_argument("--requests", type=int, default=100_000, help="for each source, at about 6 KB each")
    parser.add_argument("--rounds", type=int, default=3, help="0 only generates")
    parser.add_argument("--peer", action="append", choices=PEERS, help="only this one")
    parser.add_argument("--patience", type=int, default=20, help="seconds after which a peer is left out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the inputs here, and use them again"
    )
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.sources).difference(SOURCES):
        parser.error(f"no generator for {', '.join(sorted(unknown))}")
    peers = arguments.peer or list(PEERS)
    if arguments.rounds:
        heading = ["Source", "Logs", "tokenbook, cold / warm s", *peers, "Cold", "Warm"]
        print(_table_row(heading), _table_row(["---"] * len(heading)), sep="\n")
    for source in arguments.sources or SOURCES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (
                arguments.keep or Path(scratch)
            ).resolve() / f"{source}-{arguments.requests}-{arguments.seed}"
            total = generate(source, folder, arguments.requests, arguments.seed)
            if arguments.rounds:
                logs = folder / "logs"
                best = measure(logs, total, arguments.rounds, peers, arguments.patience)
                print(describe(source, logs, best), flush=True)


if __name__ == "__main__":
    main()
