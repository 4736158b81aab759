import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct

from tokenbook.sources import document
from tokenbook.sources.log import Log
from tokenbook.usage.records import Count


class Row(Struct):
    n: Count
    text: str = ""


class Ledger(Struct):
    rows: list[Row] = []


class Thread(Struct):
    id: str = ""
    size: int = 0
    rows: list[Row] | None = None
    ledger: Ledger | None = None


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("document") / "log.json"

    def load(content, shape=list[Row]):
        path.write_bytes(content)
        log = Log(str(path))
        return document.load(log, shape), dict(log.rejected)

    return load


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"n": "many"}', "wrong type"),
        (b'{"n": -1}', "number out of range"),
        (b'{"n": NaN}', "wrong type"),
        (b"7", "wrong type"),
        (b'{"n": 1 "text": "] }"}', "broken JSON"),
        (b'{"n": 1, "deep": ' + b"[" * 10**6 + b"]" * 10**6 + b"}", "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_record_costs_only_itself(load, bad, reason):
    rows = b'[{"n": 1}, ' + bad + b', {"n": 2}]'
    good = [Row(1), Row(2)]

    assert load(rows) == (good, {reason: 1})
    thread = b'{"rows": %s, "ledger": {"rows": %s}, "id": "t"}' % (rows, rows)
    assert load(thread, Thread) == (Thread("t", 0, good, Ledger(good)), {reason: 2})


def test_a_bad_field_beside_the_records_costs_none_of_them(load):
    assert load(b'{"id": 5, "rows": [{"n": 1}]}', Thread) == (Thread(rows=[Row(1)]), {"wrong type": 1})


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b'\xef\xbb\xbf[\r\n{"n": 1, "text": "a"}\r\n]\r\n', "a"),
        (b'[{"n": 1, "text": "caf\xe9"}]', "caf?"),
        (b'[{"n": 1, "text": "half \\ud83d"}]', "half ?"),
        (b'[{"n": 1, "text": "tab\there"}]', "tab\there"),
    ],
)
def test_odd_text_costs_nothing(load, content, text):
    assert load(content) == ([Row(1, text)], {})


def test_a_file_cut_anywhere_gives_its_complete_records_and_says_so(load):
    content = b'{"id":"t","size":1234,"rows":[{"n":1,"text":"]}\\""},{"n":22}],"ledger":{"rows":[{"n":333}]}}'
    ends = {1: content.index(b',{"n":22'), 22: content.index(b'],"ledger'), 333: len(content) - 3}
    for cut in range(1, len(content)):
        thread, rejected = load(content[:cut], Thread)

        rows = (thread.rows or []) + (thread.ledger.rows if thread.ledger else [])
        assert [row.n for row in rows] == [n for n, end in ends.items() if end <= cut]
        assert thread.size in (0, 1234)
        assert rejected == {"broken JSON": 1}


def test_an_empty_file_is_the_start_of_a_rewrite(load):
    assert load(b"") == (None, {})


@pytest.mark.parametrize(
    "content", [b"\0" * 100, b"[" * 100_000, b'{"a":' * 100_000, b'"text"', b"{}"], ids=range(5)
)
def test_a_file_of_another_kind_is_rejected(load, content):
    rows, rejected = load(content)

    assert not rows
    assert rejected


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(document.MAX_DOCUMENT + 1)
    log = Log(file.name)

    assert document.load(log, list[Row]) is None
    assert log.rejected == {"file over 512 MB": 1}


def test_a_hint_that_is_missing_or_damaged_is_no_error(tmp_path):
    assert document.hint(str(tmp_path / "none.json"), Thread) is None
    (tmp_path / "cut.json").write_text('{"id": "t", "rows": [{')
    assert document.hint(str(tmp_path / "cut.json"), Thread) == Thread("t", rows=[])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.integers(0, 60),
    st.integers(0, 5),
    st.binary(max_size=4) | st.sampled_from([b"]", b"}", b'"', b"{", b"["]),
)
def test_damage_never_raises_and_spares_the_records_before_it(load, start, removed, inserted):
    content = json.dumps([{"n": n} for n in range(6)]).encode()  # Record n ends at byte 10 * n + 9.

    rows, _ = load(content[:start] + inserted + content[start + removed :])

    spared = [Row(n) for n in range(6) if 10 * n + 9 <= start]
    assert (rows or [])[: len(spared)] == spared
