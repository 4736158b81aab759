"""Make a corpus of any size out of real logs, by copying them under fresh ids.

    python -m bench.multiply OUT HOME... [--mb 1000]

Each HOME holds `.claude`, `.codex` or `.pi` folders. Every copy also moves back a day, so that no tool
can take it for a duplicate. OUT/expected.json holds no total, because only a parser could count one.
"""

import argparse
import json
import re
from datetime import date, timedelta
from hashlib import sha256
from pathlib import Path

_ID = re.compile(rb"(?:msg|req|toolu|call)_\w{20,}|[0-9a-f]{8}(?=-[0-9a-f]{4}-)")
_DATE = re.compile(rb'(?<="timestamp":")\d{4}-\d\d-\d\d')


def refreshed(text: bytes, copy: int) -> bytes:
    def new_id(found: re.Match[bytes]) -> bytes:
        return found[0][:-8] + sha256(b"%d%s" % (copy, found[0])).hexdigest()[:8].encode()

    def earlier(found: re.Match[bytes]) -> bytes:
        return (date.fromisoformat(found[0].decode()) - timedelta(copy)).isoformat().encode()

    return _DATE.sub(earlier, _ID.sub(new_id, text))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("homes", type=Path, nargs="+")
    parser.add_argument("--mb", type=float, default=1000)
    args = parser.parse_args()
    logs = {
        path.relative_to(home): path.read_bytes()
        for home in args.homes
        for agent in (".claude", ".codex", ".pi")
        for path in (home / agent).rglob("*.jsonl")
    }
    copies = round(args.mb * 1e6 / sum(map(len, logs.values())))
    for copy in range(copies):
        for name, text in logs.items():
            path = args.out / "home" / refreshed(bytes(name), copy).decode()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(refreshed(text, copy))
    (args.out / "expected.json").write_text(json.dumps({"files": copies * len(logs)}))


if __name__ == "__main__":
    main()
