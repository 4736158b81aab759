"""Takes a Protocol Buffers message apart by field number, for an agent that publishes no schema."""

from collections.abc import Container
from typing import Any

Fields = dict[int, Any]

_VARINT, _EIGHT_BYTES, _WITH_LENGTH, _FOUR_BYTES = 0, 1, 2, 5
_BEGIN_WITH_A_NUMBER = (_VARINT, _WITH_LENGTH)
_MOST_BITS = 64


def fields(data: bytes, repeated: Container[int] = ()) -> Fields:
    """Numbers as int and the rest as bytes, in a list if `repeated`. Fields of fixed width are left out.

    Raises ValueError or IndexError if this is no message.
    """
    found: Fields = {}
    position, end = 0, len(data)
    value: int | bytes
    while position < end:
        # Nearly every number takes one or two bytes, and a call costs more than decoding those.
        tag = data[position]
        position += 1
        if tag > 127:
            tag, position = _varint(data, position - 1)
        kind = tag & 7
        if kind in _BEGIN_WITH_A_NUMBER:
            value = data[position]
            if value < 128:
                position += 1
            elif (high := data[position + 1]) < 128:
                value += (high - 1) << 7
                position += 2
            else:
                value, position = _varint(data, position)
            if kind:
                start, position = position, position + value
                value = data[start:position]
            if (number := tag >> 3) in repeated:
                found.setdefault(number, []).append(value)
            else:
                found[number] = value
        elif kind in (_EIGHT_BYTES, _FOUR_BYTES):
            position += 8 if kind == _EIGHT_BYTES else 4
        else:
            raise ValueError("unknown wire type")
    if position > end:
        raise ValueError("cut short")
    return found


def numbers(values: list[int | bytes]) -> list[int]:
    """Of a repeated field, packed or not."""
    found = []
    for value in values:
        if isinstance(value, int):
            found.append(value)
            continue
        position = 0
        while position < len(value):
            number, position = _varint(value, position)
            found.append(number)
    return found


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[position]) > 127:
        value |= (byte & 127) << shift
        shift += 7
        position += 1
        if shift > _MOST_BITS:
            raise ValueError("number too long")
    return value | byte << shift, position + 1
