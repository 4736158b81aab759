"""All that a statement says. A closed one is stored so: add fields only with a default, and change none."""

from datetime import date
from decimal import Decimal

import msgspec
from msgspec import Struct

from tokenbook.ledger.statements import Stored
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.records import Sighting
from tokenbook.usage.zstd import zstd

VERSION = 1

Entry = tuple[int, Sighting]  # A request as it was billed (1), or as it was taken back (-1).


class Line(Struct):
    adjusts: str  # The closed month that its usage lies in, or "" for the statement's own.
    names: dict[str, str]  # By dimension.
    sums: dict[str, int]  # Fields of a Tally.
    amount: int = 0  # In the currency's smallest unit.


class Body(Struct, kw_only=True):
    version: int = VERSION
    client: str
    name: str
    issuer: str
    month: str
    timezone: str
    start: int  # Unix milliseconds, inclusive.
    end: int  # Exclusive.
    closed_on: date | None = None
    currency: str
    digits: int
    exchange_rate: Decimal
    markup_percent: Decimal
    prices_date: str
    demo: bool
    incomplete: list[str]
    unpriced_models: list[str]
    by: list[str]
    lines: list[Line]
    parts: list[Line]  # The same usage by every dimension, for any other `--by`.
    entries: bytes = b""  # See `packed`.

    def unpacked(self) -> list[Entry]:
        try:
            return msgspec.msgpack.decode(zstd.decompress(self.entries), type=list[Entry])
        except (zstd.ZstdError, msgspec.DecodeError) as error:
            raise _damaged(self.client, self.month, error) from None


class _Header(Struct):
    version: int


def packed(entries: list[Entry]) -> bytes:
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    return zstd.compress(msgspec.msgpack.encode(entries), options=options)


def encoded(body: Body) -> str:
    return msgspec.json.encode(body).decode()


def decoded(stored: Stored) -> Body:
    try:
        if msgspec.json.decode(stored.body, type=_Header).version > VERSION:
            raise TokenbookError(
                f"{stored.client}'s statement for {stored.month} was closed by a newer tokenbook. "
                "It has not been changed. Upgrade tokenbook."
            )
        return msgspec.json.decode(stored.body, type=Body)
    except msgspec.DecodeError as error:
        raise _damaged(stored.client, stored.month, error) from None


def _damaged(client: str, month: str, error: Exception) -> TokenbookError:
    return TokenbookError(
        f"{client}'s statement for {month} is damaged in the ledger ({error}). "
        f"Restore a backup, or give it up: tokenbook statement {client} {month} --reopen"
    )
