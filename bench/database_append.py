"""Time the run that follows one new reply in a large OpenCode database, beside a first and a warm run."""

import argparse
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from bench.sources import generate
from bench.timing import TOKENBOOK, environment, run

_ONE_MORE = """
INSERT INTO message SELECT 'msg_new' || ?1, session_id, time_created, time_updated,
    json_set(data, '$.time.created', time_created + ?1, '$.tokens', json_object('output', 1))
FROM message WHERE data ->> 'role' = 'assistant' LIMIT 1
"""


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=130_000, help="at about 8 KB each")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as scratch:
        total = generate("opencode", Path(scratch, "input"), arguments.requests)
        path = Path(scratch, "input/logs/.local/share/opencode/opencode.db")
        env = environment(scratch, scratch) | {"OPENCODE_DB": str(path)}

        def seconds(added: int) -> float:
            result = run([TOKENBOOK, "monthly", "--json"], env)
            if json.loads(result.output)["totals"]["total"] != total + added:
                raise SystemExit("tokenbook's total is wrong")
            return result.seconds

        cold, appended, warm = seconds(0), [], []
        with closing(sqlite3.connect(path, isolation_level=None)) as agent:
            for added in range(1, arguments.rounds + 1):
                agent.execute(_ONE_MORE, (added,))
                appended.append(seconds(added))
                warm.append(seconds(added))
        size = path.stat().st_size // 2**20
        print(f"{size} MB   cold {cold:.3f} s   one new row {min(appended):.3f} s   warm {min(warm):.3f} s")


if __name__ == "__main__":
    main()
