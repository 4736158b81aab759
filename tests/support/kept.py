"""The command in a process of its own, where answers are kept: under a chosen clock, or in a terminal."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

_PROGRAM = """
import sys, time
now = int(sys.stdin.read())
time.time_ns, time.time = lambda: now, lambda: now / 1e9
from tokenbook.cli import main
status = main()
sys.stderr.write("worked" if "sqlite3" in sys.modules else "  kept")
sys.exit(status)
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str
    was_kept: bool


class Runs:
    """The clock begins at a later full hour, so that no file is too new and no quarter hour ends."""

    def __init__(self):
        self.now = (int(time.time()) // 3600 + 2) * 3600 * 10**9

    def run(self, *words):
        command = [sys.executable, "-c", _PROGRAM, *words]
        done = subprocess.run(
            command, input=str(self.now), capture_output=True, encoding="utf-8", timeout=120
        )
        assert done.stderr.endswith(("worked", "  kept")), done.stderr
        self.now += 10**9
        return Outcome(done.returncode, done.stdout, done.stderr[:-6], done.stderr.endswith("kept"))

    def settle(self, *words):
        """Runs until the answer is a kept one."""
        outcome = next((o for o in (self.run(*words) for _ in range(6)) if o.was_kept), None)
        assert outcome, "no answer was kept"
        return outcome

    def output(self):
        return json.loads(self.run("monthly", "--json").out)["totals"]["output"]


def in_terminal(*words, columns=100, before=""):
    """All that the command writes to a terminal. `before` is code to run first."""
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    program = f"{before}\nimport sys\nfrom tokenbook.cli import main\nsys.exit(main())"
    with subprocess.Popen(
        [sys.executable, "-c", program, *words], stdout=terminal, stderr=terminal, env=os.environ
    ) as process:
        os.close(terminal)
        shown = b""
        with open(screen, "rb", buffering=0) as stream, suppress(OSError):
            while chunk := stream.read(4096):
                shown += chunk
    assert process.returncode == 0, shown
    return shown.decode().replace("\r\n", "\n")
