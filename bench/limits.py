"""Times `tools`, `blocks`, `limits` and the status line: `python -m bench.limits [--events N]`.

The status line is given a transcript that grows before every run, and is set against a bare interpreter.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.large_ledger import build
from bench.timing import TOKENBOOK, environment, run

_REPORTS = ("monthly", "tools", "tools --last 30", "blocks", "blocks --active", "limits")


def _reply(number: int) -> str:
    usage = {"input_tokens": 5, "cache_read_input_tokens": 40_000 + number, "output_tokens": 300}
    content = [
        {"type": "text", "text": "x" * 2_000},
        {"type": "tool_use", "id": f"call_{number}", "name": "Bash", "input": {}},
    ]
    message = {"id": f"msg_{number}", "model": "claude-sonnet-4-5", "content": content, "usage": usage}
    row = {"type": "assistant", "sessionId": "growing", "cwd": "/home/dev/code/app0", "message": message}
    return json.dumps({**row, "timestamp": datetime.now(UTC).isoformat()}) + "\n"


def time_status_line(home: Path, env: dict[str, str], runs: int, replies: int = 2_000) -> None:
    transcript = home / ".claude" / "projects" / "app0" / "growing.jsonl"
    transcript.parent.mkdir(parents=True, exist_ok=True)
    transcript.write_text("".join(map(_reply, range(replies))))
    run([TOKENBOOK, "statusline", "--catch-up"], env)
    resets = int(time.time()) + 3_600

    def redraw(number: int, subscriber: bool) -> float:
        with transcript.open("a") as log:
            log.write(_reply(replies + number + runs * subscriber))
        limits = {"five_hour": {"used_percentage": number, "resets_at": resets}} if subscriber else None
        given = {"session_id": "growing", "transcript_path": str(transcript), "rate_limits": limits}
        return run([TOKENBOOK, "statusline"], env, json.dumps(given).encode()).seconds

    for subscriber, label in ((True, "a new reading"), (False, "a block")):
        # In turns, so that a busy machine slows both alike.
        pairs = [
            (redraw(n, subscriber), run([sys.executable, "-c", "pass"], env).seconds) for n in range(runs)
        ]
        line, bare = (1000 * statistics.median(seconds) for seconds in zip(*pairs, strict=True))
        print(f"{'statusline, ' + label:28}{line:6.0f} ms, {line / bare:.1f} times `python -c pass`")


def time_commands(env: dict[str, str], runs: int) -> None:
    print(f"{'tools, first time':28}{1000 * run([TOKENBOOK, 'tools', '--json'], env).seconds:6.0f} ms")
    for words in (*_REPORTS, "statusline --no-stdin"):
        command = [TOKENBOOK, *words.split(), "--json"]
        print(f"{words:28}{1000 * statistics.median(run(command, env).seconds for _ in range(runs)):6.0f} ms")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_500_000)
    parser.add_argument("--runs", type=int, default=9)
    given = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        home, state = Path(folder, "home"), Path(folder, "state")
        home.mkdir()
        build(home, state, given.events)
        time_commands(environment(home, state), given.runs)
        time_status_line(home, environment(home, state), given.runs)


if __name__ == "__main__":
    main()
