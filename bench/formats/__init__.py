"""Generated logs with known totals, one module for each source.

A module is named after its source, and has `write(home: Path, sessions: Iterable[Session]) -> None`. It
writes every request once, in the agent's usual place, so that a report's total is the sum of
`Request.total`. A format with no counter for cache writes or reasoning folds them into its wider counter.
"""

import json
import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

_WORDS = 'def return self import the a of cart total price = ( ) : "name" \n \n \t if for in None é →'


class Request(NamedTuple):
    id: str
    at: datetime
    input: int  # Uncached.
    cache_read: int
    cache_write: int
    output: int
    reasoning: int  # A part of `output`.
    prompt: str  # What a person typed before it; "" where it follows a tool's result.
    reply: str
    tool_output: str  # Of the one tool that the reply calls.

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    @property
    def iso(self) -> str:
        return self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def ms(self) -> int:
        return round(self.at.timestamp() * 1000)


class Session(NamedTuple):
    id: str
    directory: str
    requests: list[Request]


def sessions(requests: int, seed: int = 0) -> Iterator[Session]:
    """This many requests over half a year, with about 5 KB of text each."""
    rng = random.Random(seed)
    corpus = " ".join(rng.choices(_WORDS.split(" "), k=200_000))

    def text(typical: int) -> str:
        start = rng.randrange(len(corpus) // 2)
        return corpus[start : start + 1 + min(50 * typical, int(typical * rng.lognormvariate(0, 1)))]

    def uuid() -> str:
        return str(UUID(int=rng.getrandbits(128), version=4))

    while requests > 0:
        at = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(milliseconds=rng.randrange(180 * 86_400_000))
        made = []
        for turn in range(min(requests, 1 + int(rng.expovariate(1 / 100)))):
            at += timedelta(milliseconds=rng.randrange(2_000, 40_000))
            output = rng.randrange(20, 2_000)
            counters = rng.randrange(1, 3_000), rng.randrange(150_000), rng.randrange(4_000), output
            texts = "" if turn % 8 else text(150), text(300), text(2_600)
            made.append(Request(uuid(), at, *counters, rng.randrange(output // 2), *texts))
        requests -= len(made)
        yield Session(uuid(), f"/home/dev/code/app{rng.randrange(12)}", made)


def exchange(r: Request) -> Iterator[dict[str, object]]:
    """The prompt if there is one, the reply and the tool's result, in the style of Anthropic's API."""
    if r.prompt:
        yield {"role": "user", "content": [{"type": "text", "text": r.prompt}]}
    call = {"type": "tool_use", "id": f"toolu_{r.id}", "name": "Read", "input": {"path": "cart.py"}}
    yield {"role": "assistant", "content": [{"type": "text", "text": r.reply}, call]}
    yield {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": r.tool_output}],
    }


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_json(path: Path, value: object) -> None:
    write_lines(path, [value])


def write_lines(path: Path, rows: Iterable[object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(compact(row) + "\n" for row in rows)
