"""What the readers of all wire formats share. Values off the wire can be of any type."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from tokenbook.capture.metrics import amount, count
from tokenbook.capture.rows import State
from tokenbook.sources.jsonl import as_valid_json, lenient_decode

Body = TypeVar("Body")
Counters = dict[str, Any]


class Asked(Struct, gc=False):
    """The parts of a request that bear on its cost."""

    model: Any = None
    stream: Any = None
    stream_options: Any = None
    background: Any = None
    background_options: Any = None
    deferred: Any = None
    size: Any = None
    resolution: Any = None
    seconds: Any = None
    duration: Any = None
    parameters: Any = None
    input: Raw = Raw(b"null")
    max_tokens: Any = None
    max_completion_tokens: Any = None
    max_output_tokens: Any = None
    generation: Any = field(default=None, name="generationConfig")
    generation_config: Any = None
    inference: Any = field(default=None, name="inferenceConfig")
    n: Any = None
    best_of: Any = None
    prompt: Any = None
    service_tier: Any = None
    speed: Any = None
    inference_geo: Any = None


def decoder(shape: Any) -> Callable[[bytes], Any]:
    """Content has no field in a shape, so it is never built. Dollars never pass through a float."""
    strictly = msgspec.json.Decoder(shape, float_hook=Decimal).decode

    def decode(data: bytes) -> Any:
        try:
            return strictly(data)
        except msgspec.ValidationError:
            raise
        except ValueError:
            # The SDKs accept a byte order mark, half a surrogate pair and -Infinity in a response.
            text = data.decode("utf-8-sig", errors="replace").lstrip()
            return strictly(as_valid_json(lenient_decode()(text, 0)[0]))

    return decode


def dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if type(value) is dict else None
    return value


def plus(*values: object) -> int | None:
    """Absent only if all of them are."""
    counts = [number for value in values if (number := count(value)) is not None]
    return sum(counts) if counts else None


def minus(whole: object, *parts: object) -> int | None:
    return None if (number := count(whole)) is None else count(number - (plus(*parts) or 0))


def milliseconds(seconds: object) -> int | None:
    return None if (number := amount(seconds)) is None else round(number * 1000)


def of_modality(breakdown: Any, modality: str, key: str) -> int | None:
    items = breakdown if type(breakdown) is list else []
    return plus(*(dig(item, key) for item in items if str(dig(item, "modality")).lower() == modality))


def overlay(known: Counters, newer: Any) -> None:
    """Stream counters are running totals, and a later event may leave some out."""
    for name, value in newer.items() if type(newer) is dict else ():
        if type(value) is dict and type(known.get(name)) is dict:
            overlay(known[name], value)
        elif value is not None:
            known[name] = value


class Reader(Generic[Body]):
    """Follows one response: a whole JSON body, or each event of a stream."""

    decode: ClassVar[Callable[[bytes], Any]]

    def __init__(self, asked: Asked, provider: str | None) -> None:
        self.asked = asked
        self.provider = provider
        self.model: object = None
        self.tier: object = None
        self.usage: Counters = {}
        self.outcome: State | None = None  # Set once the protocol's last word has come.
        self.job: object = None

    def feed(self, data: bytes) -> bool:
        """Returns whether the event holds usage and nothing else."""
        try:
            return bool(self.take(type(self).decode(data)))
        except (ValueError, ArithmeticError, RecursionError):
            return False

    def take(self, body: Body) -> bool | None:
        raise NotImplementedError

    def counters(self) -> Counters:
        raise NotImplementedError

    def outcome_at_end(self, streamed: bool) -> State:
        """For a response that was read to its end without that last word."""
        return "partial" if streamed else "succeeded"

    def metrics(self) -> list[Mapping[str, object]]:
        return [{"model": self.model, "tier": self.tier, **self.counters()}]

    def planned(self) -> Counters:
        """What a job was asked to make, to keep until its last poll."""
        return {}


class Unread(Reader[None]):
    """For a request that looks like inference, in a format that has no reader."""

    def counters(self) -> Counters:
        return {}
