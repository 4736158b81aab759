"""Builds a large ledger without writing or parsing its logs: `python -m bench.large_ledger HOME STATE`.

Run the command on it with `bench.timing.environment(home, state)`. A log that is still there is an empty
file whose fingerprint the ledger holds, so a run finds nothing to read.
"""

import argparse
import random
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from tokenbook.ledger.store.database import connect, transaction
from tokenbook.ledger.store.files import USUAL
from tokenbook.ledger.store.rebuild_sums import add_bands
from tokenbook.ledger.store.segments import pack
from tokenbook.ledger.store.writer import Writer
from tokenbook.pricing import Prices
from tokenbook.sources.discovery import Search
from tokenbook.sources.log import WHOLE
from tokenbook.sources.registry import all_sources
from tokenbook.usage.records import Message, Origin, Quota, Record, Sighting, ToolCall, ToolResult, identity

_AGENTS = {
    "claude": (".claude/projects", "anthropic", ("claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5")),
    "codex": (".codex/sessions", "openai", ("gpt-5", "gpt-5-codex")),
}
_TOOLS = ("Bash", "Bash", "Bash", "Read", "Read", "Edit", "Edit", "Grep", "Write", "Task", "mcp__db__query")
_MOVED = 0.03  # The share of logs that the ledger also holds under an earlier path.


class Built(NamedTuple):
    store: Path
    events: int  # Each request once, as is `tokens`.
    tokens: int
    sessions: int


def build(
    home: Path, state: Path, events: int, *, days: int = 365, present_days: int = 30, seed: int = 0
) -> Built:
    """Usage over the last `days`. The logs of the last `present_days` are on disk; the others are gone."""
    rng, now, sources = random.Random(seed), datetime.now(UTC), all_sources()
    store, home = state / "DATA" / "tokenbook" / "events.db", home.resolve()
    for folder, *_ in _AGENTS.values():
        (home / folder).mkdir(parents=True, exist_ok=True)
    sizes: list[int] = []
    left, tokens = events, 0
    while left:
        sizes.append(min(left, 1 + int(rng.expovariate(1 / 150))))
        left -= sizes[-1]
    with closing(connect(str(store))) as db:
        bands = add_bands(db, Prices().bands)
        with transaction(db), Writer(db) as writer:
            for number, size in enumerate(sizes):
                source = "claude" if rng.random() < 0.7 else "codex"
                age = timedelta(days * (1 - (number + 1) / len(sizes)), seconds=22 * size + 60)
                records = list(_session(rng, source, now - age, size))
                tokens += sum(record.total for record in records if isinstance(record, Sighting))
                segments = list(pack(WHOLE, records, bands).segments)
                root = home / _AGENTS[source][0]
                log = root / f"folder-{number % 40}" / f"log-{number}.jsonl"
                for path in [root / "old" / log.name] * (rng.random() < _MOVED) + [log]:
                    file = writer.add_file(source, str(path), USUAL, root=str(root))
                    writer.add(file, sources[source].version, segments)
                if age.days < present_days:
                    log.parent.mkdir(exist_ok=True)
                    log.touch()
                    ((_, fingerprint, _),) = Search(sources[source], [str(log)]).logs.values()
                    db.execute("UPDATE files SET fingerprint = ? WHERE id = ?", (fingerprint, file))
    return Built(store, events, tokens, len(sizes))


def _session(rng: random.Random, source: str, at: datetime, requests: int) -> Iterator[Record]:
    def below(limit: int) -> int:
        return int(rng.random() * limit)

    _, provider, models = _AGENTS[source]
    project, model = f"app{int(rng.expovariate(1 / 12))}", rng.choice(models)
    branch = rng.choice(("main", f"feature-{below(30)}"))
    session = str(UUID(int=rng.getrandbits(128), version=4))
    origin = Origin(session, f"/home/dev/code/{project}", branch, "", f"example.com/acme/{project}")
    for turn in range(requests):
        at += timedelta(milliseconds=2_000 + below(36_000))
        id, output = f"{rng.getrandbits(96):024x}", 20 + below(2_000)
        if not turn % 8:
            yield Message(f"prompt_{id}", at, origin, "user", 1 + below(400))
        if not turn % 3:
            yield Message(f"msg_{id}", at, origin, "assistant", 1 + below(900), model)
        counts = 1 + below(3_000), below(180_000), below(4_000) * (source == "claude"), output
        yield Sighting(identity(source, id), at, origin, model, *counts, provider=provider, id=f"msg_{id}")
        if turn % 8 < 7:
            yield ToolCall(f"call_{id}", at, origin, _TOOLS[below(len(_TOOLS))], model)
            yield ToolResult(f"call_{id}", at + timedelta(milliseconds=below(1_500)), not below(20))
        if source == "codex" and not turn % 10:
            passed = timedelta(seconds=at.timestamp() % 18_000)
            yield Quota(
                at, "codex", 300, float(passed.seconds // 200), at - passed + timedelta(hours=5), "pro"
            )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("state", type=Path)
    parser.add_argument("--events", type=int, default=1_500_000)
    parser.add_argument("--present-days", type=int, default=30)
    given = parser.parse_args(argv)
    print(build(given.home, given.state, given.events, present_days=given.present_days))


if __name__ == "__main__":
    main()
