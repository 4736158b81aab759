"""A conversation is sent whole at each turn, and the provider has already said how many tokens its start has.

That is a quarter or less of its bytes, which are all that bounds a prompt otherwise.
"""

from hashlib import sha256
from typing import Any, NamedTuple

from msgspec import Raw, Struct, json

from tokenbook.capture.rows import PROMPT_COUNTERS, Call, Entry

_LEAST_BYTES = 64 << 10  # Below this, it would save little of a hold.
_REMEMBERED = 10_000
_LISTS = ("messages", "input", "contents")
# These decide how much of the same messages the model reads: earlier reasoning, or a picture's detail.
_SETTINGS = (
    "thinking", "reasoning", "context_management", "truncation", "generationConfig", "generation_config",
)  # fmt: skip


class _Kind(Struct, gc=False):
    role: Any = None
    type: Any = None


_read_fields = json.Decoder(dict[str, Raw]).decode
_read_messages = json.Decoder(list[Raw]).decode
_read_kinds = json.Decoder(list[_Kind]).decode


class Counted(NamedTuple):
    tokens: int  # Of an earlier request's whole prompt.
    rest: bytes  # What this request has beside that one's messages.


class Conversations:
    def __init__(self) -> None:
        self._tokens: dict[bytes, int] = {}

    def recall(self, call: Call, body: bytes) -> tuple[bytes | None, Counted | None]:
        """The key under which to `remember` this request, and what is known of its start."""
        if len(body) < _LEAST_BYTES:
            return None, None
        try:
            fields = _read_fields(body)
            listed = fields.pop(next(filter(fields.__contains__, _LISTS), ""), b"")
            messages, kinds = list(map(bytes, _read_messages(listed))), _read_kinds(listed)
        except (ValueError, RecursionError):
            return None, None

        start = sha256(json.encode([call.provider, call.model, *map(fields.get, _SETTINGS)]))
        key, tokens, shared = None, 0, 0
        for place, (message, kind) in enumerate(zip(messages, kinds, strict=True)):
            # Of a request's last message only the kind is compared, as clients move a cache marker off it.
            key = start.digest() + json.encode(kind)
            if known := self._tokens.get(key):
                tokens, shared = known, place
            start.update(message)
        if not shared:
            return key, None
        # A deferred tool is not counted until a later message loads it.
        deferred = [message for message in messages[:shared] if b'"defer_loading"' in message]
        return key, Counted(tokens, b",".join([json.encode(fields), *deferred, *messages[shared:]]))

    def remember(self, key: bytes, metrics: list[Entry]) -> None:
        """For a call that succeeded. With several models, it is not known which of them read the prompt."""
        if len(metrics) == 1 and "input" in metrics[0]:
            if len(self._tokens) >= _REMEMBERED:
                self._tokens.clear()
            self._tokens[key] = sum(metrics[0].get(name, 0) for name in PROMPT_COUNTERS)
