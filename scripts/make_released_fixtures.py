"""Have the first release (commit 20f2924) write the ledger, the bundle and the keys in tests/released.

They stand for files that people keep, so a failing test is never a reason to make them again.
A ledger holds its logs' paths, so the work is done in /home/dev, which must not exist. In a container,
or with the checkout and the release outside /home:

    unshare -rm sh -c 'mount -t tmpfs none /home && python -m scripts.make_released_fixtures EXECUTABLE'
"""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.logs import Home, reply, tool_result

TESTS = Path(__file__).parents[1] / "tests"
RELEASED = TESTS / "released"
HOME = Path("/home/dev")
BLOG = f"{HOME}/blog"
NOW = 1789560000  # 2026-09-16 12:00 UTC, the day after the samples end.
CLOCK = f"import time; time.time = lambda: {NOW}; time.time_ns = lambda: {NOW} * 10**9"
COLUMNS = ("id", "time", "session", "model", "input", "cache_read", "cache_write", "output", "reasoning")


@contextmanager
def home_with(*samples: Path) -> Iterator[Home]:
    HOME.mkdir()
    try:
        for sample in samples:
            shutil.copytree(sample / "home", HOME, dirs_exist_ok=True)
        home = Home(HOME, None)
        home.write("clock/sitecustomize.py", CLOCK)
        yield home
    finally:
        shutil.rmtree(HOME)


def run(*words: str | Path, stdin: str = "") -> str:
    env = {"HOME": str(HOME), "TZ": "UTC", "PYTHONPATH": str(HOME / "clock")}
    return subprocess.check_output([sys.argv[1], *words], env=env, input=stdin, encoding="utf-8")


def write_keys(samples: list[Path]) -> None:
    with open(RELEASED / "keys.csv", "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(("home", *COLUMNS))
        for sample in samples:
            with home_with(sample):
                for request in map(json.loads, run("events", "--all").splitlines()):
                    table.writerow((sample.relative_to(TESTS), *(request[name] for name in COLUMNS)))


def write_ledger_and_bundle(samples: list[Path]) -> None:
    """What is not from the samples happens in March."""
    with home_with() as home:
        far = reply("far", output=4000, tools=[("call-far", "Grep")], session="far", cwd=BLOG)
        home.claude_log("far.jsonl", far)
        run("machine", "export", HOME / "bundle", "--name", "desktop")
        desktop = (HOME / "bundle").read_bytes()

    with home_with(*samples) as home:
        gone = home.claude_log(
            "gone.jsonl",
            reply("gone", output=300, tools=[("call-gone", "Edit")], session="gone", cwd=BLOG),
            tool_result("call-gone", failed=True, session="gone", cwd=BLOG),
        )
        kept = reply("kept", output=1, session="cut", cwd=BLOG)
        home.claude_log("cut.jsonl", kept, reply("retired", output=20, session="cut", cwd=BLOG))
        run("collect")
        gone.unlink()
        home.claude_log("cut.jsonl", kept)

        run("statusline", "--no-stdin")  # Else the next would start a search in the background.
        limits = {"five_hour": {"used_percentage": 42.5, "resets_at": NOW + 3600}}
        run("statusline", stdin=json.dumps({"rate_limits": limits}))
        run("machine", "export", RELEASED / "laptop.tokenbook", "--name", "laptop")
        run("machine", "import", home.write("desktop.tokenbook", desktop))
        run("tools", "--all")  # Their sums are stored when a report first needs them.
        (RELEASED / "events.db.gz").write_bytes(gzip.compress(home.store.read_bytes(), mtime=0))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    samples = sorted(TESTS.glob("samples/*/"))
    write_keys(samples + sorted(TESTS.glob("cases/*/")))
    write_ledger_and_bundle(samples)
