"""Time each source beside ccusage and tokscale, on a large generated input of its own format.

Each tool prints its monthly report as JSON: cold, with no stored state, and then warm. A figure is the best
round's wall time for the whole process. A ratio is the fastest peer's time over tokenbook's, among the
peers that find usage in that format. A tokenbook run whose total is wrong stops the benchmark.
"""

import argparse
import json
import pkgutil
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from bench import formats
from bench.timing import PEERS, TOKENBOOK, environment, peer_command, run

STAGES = ("cold", "warm")
SOURCES = sorted(module.name for module in pkgutil.iter_modules(formats.__path__))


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
        import_module(f"bench.formats.{source}").write(folder / "logs", counted())
        expected.write_text(str(sum(totals)))
    return int(expected.read_text())


def one_round(tool: str, logs: Path, total: int, patience: int) -> dict[str, float] | None:
    """Seconds by stage. None for a peer that does not read this format, fails, or takes too long."""
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        env = environment(logs, scratch)
        # Some agents keep their logs under the same variables as the tools keep their state.
        for variable, usual in (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")):
            Path(env[variable]).mkdir()
            for agent in (logs / usual).glob("*"):
                Path(env[variable], agent.name).symlink_to(agent)
        for stage in STAGES:
            taken = _time_own(env, total) if tool == "tokenbook" else _time_peer(tool, env, patience)
            if taken is None:
                return None
            seconds[stage] = taken
    return seconds


def _time_own(env: dict[str, str], total: int) -> float:
    done = run([TOKENBOOK, "monthly", "--json"], env)
    report = json.loads(done.output)
    if report["totals"]["total"] != total or report["incomplete"]:
        sys.exit(f"The total for {env['HOME']} is not {total}: {report['totals']} {report['incomplete']}")
    return done.seconds


def _time_peer(peer: str, env: dict[str, str], patience: int) -> float | None:
    try:
        done = run(["timeout", str(patience), *peer_command(peer)], env)
    except SystemExit as failure:
        print(f"Left out: {failure}", file=sys.stderr)
        return None
    report = json.loads(done.output)
    return done.seconds if report.get("monthly") or report.get("entries") else None


def measure(
    logs: Path, total: int, rounds: int, peers: list[str], patience: int
) -> dict[str, dict[str, float]]:
    """The best seconds by tool and stage, from interleaved rounds."""
    results: dict[str, list[dict[str, float]]] = {tool: [] for tool in ("tokenbook", *peers)}
    for _ in range(rounds):
        for path in filter(Path.is_file, logs.rglob("*")):  # Or the first tool would wait for the disk.
            with path.open("rb") as file:
                while file.read(2**20):
                    pass
        for tool in list(results):
            if seconds := one_round(tool, logs, total, patience):
                results[tool].append(seconds)
            else:
                del results[tool]
    return {tool: {stage: min(r[stage] for r in runs) for stage in STAGES} for tool, runs in results.items()}


def describe(source: str, logs: Path, best: dict[str, dict[str, float]]) -> str:
    megabytes = sum(path.stat().st_size for path in logs.rglob("*") if path.is_file()) // 2**20
    cells = [f"{source:12} {megabytes:5} MB"]
    for stage in STAGES:
        own = best["tokenbook"][stage]
        cell = f"{stage} {own:6.3f} s"
        if peers := [(seconds[stage], tool) for tool, seconds in best.items() if tool != "tokenbook"]:
            seconds, tool = min(peers)
            cell += f", {tool:8} {seconds:6.3f} s, {seconds / own:5.2f}x"
        cells.append(cell)
    return "   ".join(cells)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="*", help=f"by default all: {', '.join(SOURCES)}")
    parser.add_argument("--requests", type=int, default=100_000, help="for each source, at about 6 KB each")
    parser.add_argument("--rounds", type=int, default=3, help="0 only generates")
    parser.add_argument("--peer", action="append", choices=PEERS, help="only this one")
    parser.add_argument("--patience", type=int, default=30, help="seconds after which a peer is left out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the inputs here, and use them again"
    )
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.sources).difference(SOURCES):
        parser.error(f"no generator for {', '.join(sorted(unknown))}")
    for source in arguments.sources or SOURCES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (
                arguments.keep or Path(scratch)
            ).resolve() / f"{source}-{arguments.requests}-{arguments.seed}"
            total = generate(source, folder, arguments.requests, arguments.seed)
            if arguments.rounds:
                logs, peers = folder / "logs", arguments.peer or list(PEERS)
                best = measure(logs, total, arguments.rounds, peers, arguments.patience)
                print(describe(source, logs, best), flush=True)


if __name__ == "__main__":
    main()
