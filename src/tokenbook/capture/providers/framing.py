"""Cuts a response into what a reader takes: a whole body, or the events of a stream."""

import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterator

import msgspec

MAX_BYTES = 512 << 20  # Of one body or event. Past it the usage is absent, and the caller is not affected.

Frame = tuple[bytes, bytes]  # As it came, and the JSON in it.
_LINE_END = rb"(?:\r\n|\n|\r(?!\n))"
_EVENT_END = re.compile(_LINE_END * 2)


class Body:
    streamed = False

    def __init__(self) -> None:
        self.held = bytearray()

    def push(self, data: bytes) -> Iterator[Frame]:
        self.held += data
        return iter(())

    def end(self) -> Iterator[Frame]:
        body, self.held = self.held, bytearray()
        yield b"", body  # type: ignore[misc]


class Opaque(Body):
    """Audio, video or text."""

    def push(self, data: bytes) -> Iterator[Frame]:
        return iter(())


class ServerSentEvents(Body):
    streamed = True

    def push(self, data: bytes) -> Iterator[Frame]:
        held = self.held
        searched = max(len(held) - 3, 0)
        held += data
        start = 0
        frames = []
        # The pattern would take a second over an event with a large image in it.
        if b"\n" in data or b"\r" in data:
            for end in [boundary.end() for boundary in _EVENT_END.finditer(held, searched)]:
                frames.append(_event(bytes(held[start:end])))
                start = end
            del held[:start]
        return iter(frames)

    def end(self) -> Iterator[Frame]:
        rest, self.held = bytes(self.held), bytearray()
        yield _event(rest)


def _event(raw: bytes) -> Frame:
    # bytes.splitlines, unlike str's, splits only where the standard does.
    lines = raw.removeprefix(BOM_UTF8).splitlines()
    return raw, b"\n".join([line[5:].lstrip() for line in lines if line.startswith(b"data:")])


class _Chunk(msgspec.Struct):
    bytes: str = ""


class AwsEvents(Body):
    """Bedrock: two lengths, a checksum, headers, a payload and a checksum."""

    streamed = True

    def push(self, data: bytes) -> Iterator[Frame]:
        held = self.held
        held += data
        while len(held) >= 16 and len(held) >= (size := max(int.from_bytes(held[:4]), 16)):
            payload = held[12 + int.from_bytes(held[4:8]) : size - 4]
            del held[:size]
            yield b"", b64decode(msgspec.json.decode(payload, type=_Chunk).bytes)


def framing_for(content_type: str, asked_to_stream: bool) -> Body:
    if "amazon.eventstream" in content_type:
        return AwsEvents()
    if "event-stream" in content_type or (asked_to_stream and "json" not in content_type):
        return ServerSentEvents()
    return Opaque() if content_type.startswith(("audio/", "video/", "application/octet")) else Body()
