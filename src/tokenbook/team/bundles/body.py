"""A bundle's body: pieces, each a length and a Zstandard frame, then a zero length and a checksum of it all.

A piece is one segment of the sender's ledger, so the receiver judges the same sightings.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, BinaryIO

from msgspec import DecodeError, Meta, Raw, Struct, msgpack
from msgspec.structs import astuple
from xxhash import xxh3_64_hexdigest, xxh3_128

from tokenbook.ledger.store.segments import RECORDS
from tokenbook.team.bundles.header import BundleError, Header
from tokenbook.team.portable import MAX_TEXT
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.records import Message, Quota, Record, Sighting, ToolCall, ToolResult
from tokenbook.usage.zstd import zstd

MAX_PIECE_BYTES = 32 * 2**20
MAX_BYTES = 16 * 2**30  # Unpacked: about 40 million requests with their tool calls.
MAX_RATIO = 100  # Real bundles unpack to about five times their size.

_Few = Meta(max_length=RECORDS)
_LENGTH_BYTES = 4


class Records(Struct, array_like=True):
    sightings: Annotated[list[Sighting], _Few]
    calls: Annotated[list[ToolCall], _Few]
    results: Annotated[list[ToolResult], _Few]
    messages: Annotated[list[Message], _Few]
    quotas: Annotated[list[Quota], _Few]


class Piece(Struct, array_like=True):
    source: Annotated[str, Meta(min_length=1, max_length=100)]
    log: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]  # A log's pieces lie together.
    parser: Annotated[int, Meta(ge=0, lt=2**31)]
    retired: bool
    records: Raw  # Records, left undecoded if the receiver holds the piece already.
    account: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)] = DEFAULT_ACCOUNT
    departed: bool = False  # Its log is gone.

    @property
    def name(self) -> str:
        return f"{xxh3_64_hexdigest(self.records)}-{self.parser}{'-retired' * self.retired}"

    def decoded(self) -> list[Record]:
        try:
            r = _RECORDS.decode(self.records)
        except (DecodeError, UnicodeError, RecursionError) as error:
            raise BundleError(f"it holds an impossible record ({error})") from None
        if not _is_sound(r):
            raise BundleError("it holds an impossible record (a name too long, or a number out of range)")
        return [*r.sightings, *r.calls, *r.results, *r.messages, *r.quotas]


def _is_sound(r: Records) -> bool:
    """What the records' own types leave open."""
    keys = [sighting.key for sighting in r.sightings]
    placed = {
        (one.origin, one.model)
        for one in chain[Sighting | ToolCall | Message](r.sightings, r.calls, r.messages)
    }
    return (
        max(keys, default=0) < 2**63
        and all(len(text) <= MAX_TEXT + 1 for origin, model in placed for text in (*astuple(origin), model))
        and all(message.length >= 0 for message in r.messages)
        and all(math.isfinite(quota.used_percent) for quota in r.quotas)
    )


_RECORDS = msgpack.Decoder(Records)
_PIECE = msgpack.Decoder(Piece)


def write_bundle(file: BinaryIO, header: Header, pieces: Iterable[Piece]) -> None:
    checksum, compressor = xxh3_128(), zstd.ZstdCompressor(level=1)

    def put(data: bytes) -> None:
        checksum.update(data)
        file.write(data)

    put(header.encode())
    for piece in pieces:
        if len(unpacked := msgpack.encode(piece)) > MAX_PIECE_BYTES:
            raise BundleError(f"a log of {piece.source} has ids too long for a bundle")
        frame = compressor.compress(unpacked, zstd.ZstdCompressor.FLUSH_FRAME)
        put(len(frame).to_bytes(_LENGTH_BYTES) + frame)
    put(bytes(_LENGTH_BYTES))
    file.write(checksum.digest())


def checked_pieces(file: BinaryIO, header: Header) -> Iterator[Piece]:
    """Checks the whole file first, which is quick: a folder that is still syncing holds a cut one."""
    start = file.tell()
    for _ in read_pieces(file, header):
        pass
    file.seek(start)
    return read_pieces(file, header)


def read_pieces(file: BinaryIO, header: Header) -> Iterator[Piece]:
    """After `read_header`. Nothing that it yields can be trusted until it has ended without an error."""
    checksum, packed_bytes, unpacked_bytes = xxh3_128(header.encode()), 0, 0

    def take(size: int) -> bytes:
        if len(data := file.read(size)) < size:
            raise BundleError("it is cut short")
        checksum.update(data)
        return data

    while size := int.from_bytes(take(_LENGTH_BYTES)):
        if size > MAX_PIECE_BYTES:
            raise BundleError("it is damaged")
        try:
            decompressor = zstd.ZstdDecompressor()
            unpacked = decompressor.decompress(take(size), MAX_PIECE_BYTES + 1)
            packed_bytes, unpacked_bytes = packed_bytes + size, unpacked_bytes + len(unpacked)
            if len(unpacked) > MAX_PIECE_BYTES or unpacked_bytes > MAX_PIECE_BYTES + MAX_RATIO * packed_bytes:
                raise BundleError("it unpacks to far more than a real bundle does")
            if unpacked_bytes > MAX_BYTES:
                raise BundleError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
            piece = _PIECE.decode(unpacked)
        except (zstd.ZstdError, DecodeError, UnicodeError, RecursionError):
            raise BundleError("it is damaged") from None
        yield piece
    if checksum.digest() != take(checksum.digest_size) or file.read(1):
        raise BundleError("it is damaged")
