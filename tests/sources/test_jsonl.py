"""Bad input costs only the bad record, and a log as people save it costs nothing."""

import json
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.logs import reply
from tokenbook.sources import jsonl
from tokenbook.sources.agents import claude
from tokenbook.sources.log import Log
from tokenbook.usage.records import Sighting
from tokenbook.usage.zstd import zstd


def line(id, output, **more):
    return json.dumps(reply(id, input=1, output=output, **more), separators=(",", ":")).encode()


FIRST, MIDDLE, LAST = line("m1", 1), line("m2", 20, text="TEXT"), line("m3", 300)


def report(home, cli, content, name="a.jsonl"):
    home.write(f".claude/projects/p/{name}", content)
    cold, warm = cli.json("monthly"), cli.json("monthly")
    assert cold == warm
    return cold["totals"]["output"], cold["incomplete"]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"\xef\xbb\xbf" + FIRST + b"\n" + MIDDLE + b"\n" + LAST + b"\n", id="byte order mark"),
        pytest.param(b"\r\n".join([FIRST, MIDDLE, LAST, b""]), id="CRLF"),
        pytest.param(b"\n \n\n".join([b"", FIRST, MIDDLE, LAST, b""]), id="blank lines"),
        pytest.param(b"\n".join([FIRST, MIDDLE.replace(b":20", b":20.0"), LAST]), id="whole float"),
        pytest.param(b"\n".join([FIRST, MIDDLE.replace(b'"TEXT"', b"null"), LAST]), id="null text"),
        pytest.param(b"\n".join([FIRST, MIDDLE, LAST]), id="no last line feed"),
        pytest.param(b"\n".join([FIRST, MIDDLE + LAST, b""]), id="two objects on a line"),
        pytest.param(b"\n".join([FIRST, MIDDLE.replace(b'":', b'": '), LAST]), id="spaces after colons"),
        pytest.param(b"\n".join([FIRST, LAST, MIDDLE.replace(b"TEXT", b"\xff\xc3")]), id="invalid UTF-8"),
        pytest.param(b"\n".join([FIRST, MIDDLE.replace(b"TEXT", rb"\ud83d"), LAST]), id="lone surrogate"),
        pytest.param(
            b"\n".join([FIRST, MIDDLE.replace(b"main", rb"\udc00"), LAST]), id="surrogate in a name"
        ),
        pytest.param(b"\n".join([FIRST, MIDDLE, LAST, FIRST[:50]]), id="half-written last line"),
        pytest.param(b"\n".join([FIRST, b'{"type":"note","message":7}', MIDDLE, LAST]), id="unknown kind"),
    ],
)
def test_what_costs_nothing(home, cli, content):
    assert report(home, cli, content) == (321, [])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (MIDDLE[:70] + b"\n", "broken JSON"),
        (MIDDLE[:70], "broken JSON"),  # The next record follows on the same line.
        (b"\0" * 500, "broken JSON"),
        (b"[1, 2]\n", "wrong type"),
        (MIDDLE.replace(b":20", b':"many"') + b"\n", "wrong type"),
        (MIDDLE.replace(b":20", b":true"), "wrong type"),
        (MIDDLE.replace(b":20", b":-20") + b"\n", "number out of range"),
        (MIDDLE.replace(b":20", b":1000000000001") + b"\n", "number out of range"),
        (MIDDLE.replace(b":20", b":" + b"9" * 5000) + b"\n", "broken JSON"),
        (MIDDLE.replace(b'"timestamp"', b'"x"') + b"\n", "no valid time"),
        (line("m2", 20, text="", at="9999-12-31T23:59:59Z") + b"\n", "number out of range"),
        (b'{"a":' + b"[" * 200_000 + b"\n", "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_costs_one_record(home, cli, bad, reason):
    content = FIRST + b"\n" + bad + LAST + b"\n"
    assert report(home, cli, content) == (301, [f"claude: 1 record rejected: {reason}"])
    assert cli.run("monthly", "--strict", status=None).status == 1


def test_the_largest_counter_and_deep_nesting_are_read(home, cli):
    nested = line("m1", 10**12)[:-1] + b',"x":' + b"[" * 500 + b"]" * 500 + b"}"
    assert report(home, cli, nested) == (10**12, [])


@pytest.mark.parametrize(
    ("over", "expected"), [(0, (321, [])), (1, (301, ["claude: 1 record rejected: line over 256 MB"]))]
)
def test_the_longest_line(home, cli, over, expected):
    padded = MIDDLE[:-1] + b',"x":"' + b"a" * (256 * 2**20 - len(MIDDLE) - 7 + over) + b'"}'
    assert report(home, cli, b"\n".join([FIRST, padded, LAST])) == expected
    (home.path / ".claude/projects/p/a.jsonl").unlink()


def test_rejections_add_up_over_appends_and_go_when_the_log_is_mended(home, cli):
    path = home.claude_log("a.jsonl", "oops", FIRST)
    cli.run("monthly")
    home.append(path, "again")
    assert cli.json("monthly")["incomplete"] == ["claude: 2 records rejected: broken JSON"]

    home.claude_log("a.jsonl", FIRST)
    assert cli.json("monthly")["incomplete"] == []


def test_a_compressed_log_of_several_frames(home, cli):
    frames = zstd.compress(FIRST + b"\n" + MIDDLE[:9]) + zstd.compress(MIDDLE[9:] + b"\n")
    assert report(home, cli, frames, "a.jsonl.zst") == (21, [])


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data + b"junk" * 9], ids=["cut", "junk"]
)
def test_a_damaged_archive_gives_what_it_can_and_says_so(home, cli, damage):
    archive = zstd.compress(FIRST + b"\n") + damage(zstd.compress(b"{}\n" * 99))
    assert report(home, cli, archive, "a.jsonl.zst") == (1, ["claude: 1 record rejected: damaged archive"])


PIECES = [
    FIRST,
    MIDDLE,
    LAST,
    MIDDLE[:61],
    b"\n",
    b"\n",
    b"\r\n",
    b"\xff",
    b"null",
    MIDDLE.replace(b"TEXT", b"\xfe"),
]


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(PIECES), max_size=10),
    st.lists(st.floats(0, 1), max_size=4),
    st.integers(40, 900),
)
def test_reading_a_log_as_it_grows_equals_reading_it_whole(tmp_path, pieces, pauses, chunk):
    path, content = tmp_path / "a.jsonl", b"".join(pieces)

    def replies(log):
        return {record.id for record in claude.read(log) if isinstance(record, Sighting)}

    cursor, in_steps = None, set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonl, "CHUNK", chunk)
        for pause in [*sorted(pauses), 1]:
            path.write_bytes(content[: int(len(content) * pause)])
            in_steps |= replies(log := Log(str(path), cursor))
            cursor = log.cursor()
    assert in_steps == replies(Log(str(path)))


@pytest.mark.parametrize(
    ("start", "value"),
    [(b'{"type":"assistant","message":{"content":[', b'{"a":1},'), (b"[", b"[],"), (b"", b"{}")],
)
@pytest.mark.parametrize("end", [b"", b'{"x' + LAST + b"\n"], ids=["unfinished", "glued"])
def test_a_torn_line_of_tiny_values_takes_little_memory(home, cli, start, value, end):
    content = FIRST + b"\n" + start + value * (20 * 2**20 // len(value)) + end
    tracemalloc.start()
    try:
        result = report(home, cli, content)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert result == ((301, ["claude: 1 record rejected: broken JSON"]) if end else (1, []))
    assert peak < 150 * 2**20


def test_a_long_text_with_many_commas_is_still_mended(home, cli):
    assert report(home, cli, b"\xef\xbb\xbf" + line("m1", 1, text="1," * 10**6) + b"\n") == (1, [])


@pytest.mark.parametrize(
    "junk", [b"x\n", b"\n", b"{} " * 999 + b"\n", b"1 " * 99 + b"\n", b"x" * 9999 + b"\n"], ids=len
)
def test_an_archive_of_junk_is_given_up_early(home, junk):
    frame = zstd.compress(junk * (2**24 // len(junk)))
    path = home.write("a.jsonl.zst", zstd.compress(FIRST + b"\n") + frame * (400_000 // len(frame)))
    records = list(claude.read(log := Log(str(path))))

    assert [record.output for record in records if isinstance(record, Sighting)] == [1]
    assert log.rejected["archive of junk"] == 1
    assert log.cursor().offset < 5 * 2**20
