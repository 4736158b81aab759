"""Ways to damage a value, a text, a file and a database."""

import json
import sqlite3
from contextlib import closing, suppress
from functools import cache
from importlib import import_module

from msgspec import Struct, inspect

from tokenbook.sources import protobuf
from tokenbook.sources.registry import BUILT_IN

_LONG = 100_000
NUMBERS = [
    0, -1, 1, 0.5, -0.0, 1e-320, 1e308, 10**6, 10**12, 10**12 + 1, 2**31, 2**33, 2**43, 2**63 - 1, 2**63,
    -(2**63), 2**64, 10**30, 10**400, 253402300799, 253402300799999, float("nan"), float("inf"),
]  # fmt: skip
TIMES = [
    "0001-01-01T00:00:00+23:59", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "9999-12-31T23:59:59Z",
    "1969-12-31T23:59:59Z", "2000-01-01T00:00:00Z", "2199-12-31T23:59:59.999Z", "2026-02-30T00:00:00Z",
    "2026-09-14T10:00:00", "2026-09-14", "9999-12-31 23:59:59", "0001-01-01 00:00:00",
]  # fmt: skip
TEXTS = [
    "", " ", "/", "\0", "/a\0b", "\ud800", "/a\udc80", "\x1b[2J", "a\nb", "%", "%00", "%ff", "²", "٣", "NaN",
    "1e999999999", "1e-999999999", "-1", "9" * 5000, "{", "[]", "null", "file://", "file://[", "C:\\", "=1+1",
    *(unit * _LONG for unit in ("a", "/a", "a@", "a:", "-1", ".", " ", "[", "<", "\\", '{"', "é")),
    "a://" + "@a" * _LONG,
]  # fmt: skip
SHAPES = [None, True, False, [], {}, [None], [[]], [{}], {"": {}}, ["a", 1]]
_BYTES = [b"\0", b"\xff", b"\n", b"\r", b'"', b"\\", b"{", b"}", b"]", b",", b"\xef\xbb\xbf", b"\\ud800"]
_RUNS = [unit * _LONG for unit in (b"[", b'{"a":', b"{}", b"9", b" ", b"\x80", b'"', b"\n", b"1 ")]


def odd_value(rng, like=None):
    """Mostly of the same kind as `like`, since a wrong type gets no further than the decoder."""
    if rng.random() < 0.75:
        if isinstance(like, int | float):
            return rng.choice(NUMBERS)
        if isinstance(like, str):
            is_time = like[:2] == "20" and like[4:5] == "-"
            return rng.choice(TIMES if is_time else TEXTS) if rng.random() < 0.8 else like + rng.choice(TEXTS)
    return rng.choice(rng.choice([NUMBERS, TIMES, TEXTS, SHAPES, SHAPES]))


@cache
def _shapes():
    """The fields of every shape that a reader decodes."""
    for source in BUILT_IN:
        source.reader()
    import_module("tokenbook.capture.providers.routes")
    readers = ("tokenbook.sources.", "tokenbook.capture.providers.")
    shapes = []
    for shape in sorted(Struct.__subclasses__(), key=repr):
        with suppress(TypeError):
            if shape.__module__.startswith(readers):
                shapes.append(inspect.type_info(shape).fields)
    return shapes


def _of_type(rng, kind, depth=0):
    match kind:
        case _ if depth > 6:
            return None
        case inspect.UnionType(types=types):
            return _of_type(rng, rng.choice([t for t in types if t != inspect.NoneType()]), depth)
        case inspect.StructType(fields=fields):
            chosen = [field for field in fields if field.required or rng.random() < 0.6]
            return {field.encode_name: _of_type(rng, field.type, depth + 1) for field in chosen}
        case inspect.ListType(item_type=item):
            return [_of_type(rng, item, depth + 1) for _ in range(rng.randrange(3))]
        case inspect.DictType(value_type=item):
            return {"a": _of_type(rng, item, depth + 1)}
        case inspect.IntType() | inspect.FloatType():
            return rng.choice([0, 5, kind.le or 2**63 - 1])
        case inspect.DateTimeType():
            return rng.choice(TIMES[:7])
        case inspect.StrType():
            return rng.choice(["a", rng.choice(TEXTS)])
        case inspect.BoolType():
            return rng.random() < 0.5
    return odd_value(rng)


def _with_a_field(rng, record):
    """One that a reader knows, so that code is reached which the samples leave out."""
    fields = max(_shapes(), key=lambda fields: sum(f.encode_name in record for f in fields) + rng.random())
    return {
        **record,
        **{f.encode_name: _of_type(rng, f.type) for f in rng.sample(fields, min(len(fields), 1))},
    }


def value(rng, whole):
    """A copy in which one part, at any depth, is replaced, dropped, doubled or added."""
    if isinstance(whole, dict) and rng.random() < 0.15:
        return _with_a_field(rng, whole)
    if isinstance(whole, str) and whole.startswith(("{", "[")):
        return json_text(rng, whole.encode(errors="replace")).decode(errors="replace")
    if not isinstance(whole, dict | list) or not whole or rng.random() < 0.05:
        return odd_value(rng, whole)
    copy, key = whole.copy(), rng.choice(list(whole) if isinstance(whole, dict) else range(len(whole)))
    if (chance := rng.random()) < 0.08:
        del copy[key]
    elif chance < 0.12 and isinstance(copy, list):
        copy.append(copy[key])
    elif chance < 0.12:
        copy[rng.choice(TEXTS)] = copy.pop(key)
    else:
        copy[key] = value(rng, copy[key])
    return copy


def raw(rng, data):
    start = rng.randint(0, len(data))
    end = min(len(data), start + rng.choice([0, 1, 1, 8, 100, len(data)]))
    put = rng.choice([b"", rng.randbytes(1), rng.choice(_BYTES), data[start:end] * 2, rng.choice(_RUNS)])
    return data[:start] + put + data[end:]


def json_text(rng, data):
    with suppress(ValueError, RecursionError):
        if rng.random() < 0.9:
            return json.dumps(value(rng, json.loads(data))).encode()
    return raw(rng, data)


def lines(rng, data):
    each = data.split(b"\n")
    number = rng.randrange(len(each))
    if rng.random() < 0.1:
        each.insert(rng.randrange(len(each)), each.pop(number))
    else:
        each[number] = json_text(rng, each[number])
    return b"\n".join(each)


def untidy_lines(rng, data):
    """Every record is still there, among bad ones and in the forms that cost nothing."""
    untidy = rng.choice([b"", b"\xef\xbb\xbf"])
    for line in data.splitlines():
        torn, end = line[: rng.randrange(1, len(line))], rng.choice([b"\n", b"\r\n", b"\n \n"])
        bad = [torn + end, torn, b"[1]" + end, b"null" + end, b"\0" * 99, b"\xff" + end, b"[" * 5000 + end]
        text = rng.choice([b"", b"\xff", b"\\ud800", b"\xed\xa0\x80", "\u2028".encode()])
        untidy += rng.choice([b"", rng.choice(bad)]) + b'{"note": "%s", ' % text + line[1:]
        untidy += rng.choice([end, end, end, b""])
    return untidy + b"\n"


def message(rng, data):
    """Of Protocol Buffers. Lengths are kept right, so that the damage reaches inner messages."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    with suppress(ValueError, IndexError):
        if (fields := protobuf.fields(data)) and rng.random() < 0.9:
            number = rng.choice(list(fields))
            if isinstance(fields[number], bytes) and rng.random() < 0.85:
                fields[number] = message(rng, fields[number])
            else:
                fields[number] = rng.choice([0, 1, 2**33, 10**12 + 1, 2**63, 2**64 - 1, b"", b"\xff"])
            return b"".join(
                varint(n << 3) + varint(v) if isinstance(v, int) else varint(n << 3 | 2) + varint(len(v)) + v
                for n, v in fields.items()
            )
    return raw(rng, data)


def database(rng, path):
    """Changes one cell."""
    with closing(sqlite3.connect(path)) as db, db:
        db.text_factory = lambda text: text.decode(errors="replace")
        db.execute("PRAGMA synchronous = OFF")
        cells = [
            (table, column, rowid, cell)
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            for _, column, *_ in db.execute(f"PRAGMA table_info({table})").fetchall()
            for rowid, cell in db.execute(f'SELECT rowid, "{column}" FROM {table}')
        ]
        table, column, rowid, cell = rng.choice(cells)
        new, place = message(rng, cell) if isinstance(cell, bytes) else value(rng, cell), "?"
        if isinstance(new, str):  # As bytes, so that it need not be UTF-8.
            new, place = new.encode(errors="surrogatepass"), "CAST(? AS TEXT)"
        elif isinstance(new, list | dict):
            new = json.dumps(new).encode()
        with suppress(sqlite3.IntegrityError, OverflowError):
            db.execute(f'UPDATE {table} SET "{column}" = {place} WHERE rowid = ?', (new, rowid))


def file(rng, path):
    data = path.read_bytes()
    if data.startswith(b"SQLite"):
        database(rng, path)
    else:
        path.write_bytes((lines if ".jsonl" in path.name else json_text)(rng, data))
