"""The tokens that each tool finds in a home."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.timing import TOKENBOOK, environment, peer_command, run

_TOKSCALE_BUCKETS = ("input", "output", "cacheRead", "cacheWrite", "reasoning")

TOOLS: dict[str, Callable[[Any], int]] = {
    "tokenbook": lambda report: report["totals"]["total"],
    "ccusage": lambda report: report["totals"]["totalTokens"],
    "tokscale": lambda report: sum(month[name] for month in report["entries"] for name in _TOKSCALE_BUCKETS),
}


def count(tool: str, home: Path) -> int:
    """Each count starts without stored state, so that no tool remembers what a log no longer holds."""
    command = [TOKENBOOK, "monthly", "--json"] if tool == "tokenbook" else peer_command(tool)
    with tempfile.TemporaryDirectory() as state:
        env = environment(home, state) | {"TOKENBOOK_STORE_PATH": f"{state}/ledger.db"}
        del env["XDG_DATA_HOME"]  # Some agents log there.
        return TOOLS[tool](json.loads(run(command, env).output))
