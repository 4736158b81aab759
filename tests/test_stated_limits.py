"""Each limit that the docs state, from both sides. That of a log's line is in sources/test_jsonl.py.

A limit of many megabytes is lowered for the test where reaching it would take minutes or gigabytes.
"""

import io
import json
from datetime import date, timedelta
from random import Random

import httpx
import pytest
from msgspec import Raw, msgpack

from tests.capture import replies
from tests.capture.helpers import record
from tests.support.logs import reply
from tokenbook import Recorder
from tokenbook.capture.providers import framing
from tokenbook.capture.sessions import statistics
from tokenbook.ledger.store.projects import Projects
from tokenbook.pricing.names import ModelName
from tokenbook.sources import document
from tokenbook.sources.archive import Archive
from tokenbook.sources.jsonl import Lines
from tokenbook.sources.log import Log
from tokenbook.team.bundles import body
from tokenbook.team.bundles.header import BundleError, Header, read_header
from tokenbook.team.portable import Portable
from tokenbook.usage.errors import UsageError
from tokenbook.usage.zstd import zstd

MB = 2**20


@pytest.fixture(params=[0, 1], ids=["at", "over"])
def over(request):
    return request.param


@pytest.fixture
def recorder(home):
    with Recorder(timeout=30) as recorder:
        yield recorder


@pytest.mark.parametrize(
    "sides",
    [
        ({"input": 10**12}, {"input": 10**12 + 1}),
        ({"input": 0}, {"input": -1}),
        ({"costUSD": 10**6}, {"costUSD": 10**6 + 0.01}),
        ({"at": "2000-01-01T00:00:00.000Z"}, {"at": "1999-12-31T23:59:59.999Z"}),
        ({"at": "2199-12-31T23:59:59.999Z"}, {"at": "2200-01-01T00:00:00.000Z"}),
    ],
    ids=["largest count", "least count", "cost", "first time", "last time"],
)
def test_the_numbers_of_a_record(home, cli, sides, over):
    home.claude_log("a.jsonl", reply("m1", output=1), reply("m2", output=20, text="", **sides[over]))
    report = cli.json("monthly")

    assert report["totals"]["output"] == (1 if over else 21)
    assert report["incomplete"] == ["claude: 1 record rejected: number out of range"] * over


def test_a_name_in_a_log(home, cli, over):
    home.claude_log("a.jsonl", reply("m1", output=1, model="m" * (4096 + over)))

    assert [row["model"] for row in cli.rows("models")] == ["m" * 4096]


@pytest.mark.parametrize("text", [b"plain", b"\xff"], ids=["valid", "repaired"])
@pytest.mark.parametrize("levels", [500, 10**6])
def test_the_nesting_of_a_record(home, cli, text, levels):
    inner = b"[" * (levels - 1) + b"]" * (levels - 1)
    line = json.dumps(reply("m1", output=1, text="TEXT", x="X")).encode()
    home.claude_log("a.jsonl", line.replace(b'"X"', inner).replace(b"TEXT", text))
    report = cli.json("monthly")

    expected = (1, []) if levels == 500 else (0, ["claude: 1 record rejected: nested too deeply"])
    assert (report["totals"]["output"], report["incomplete"]) == expected


def test_a_document(home, monkeypatch, over):
    assert document.MAX_DOCUMENT == 512 * MB
    monkeypatch.setattr(document, "MAX_DOCUMENT", MB)
    log = Log(str(home.write("a.json", "[1]".ljust(MB + over))))

    assert document.load(log, list[int]) == (None if over else [1])
    assert log.rejected.total() == over


@pytest.mark.parametrize(
    ("unit", "most"),
    [
        (b"x\n", 20_000),
        (b"x" * (MB - 1) + b"\n", 5),
        (b"\n", 50_000 + 1000 // 4),
        (b" ", 64 * MB + 1000 * 1000),
    ],
    ids=["rejections", "broken bytes", "lines", "bytes"],
)
def test_a_compressed_log(unit, most, over):
    # A limit is noticed at the next read, so one more frame follows.
    packed = zstd.compress(unit * (most + over)) + zstd.compress(b" ")
    reasons = []
    list(Lines(dict, None, reasons.append).batches(Archive(io.BytesIO(packed), size=1000)))

    assert ("archive of junk" in reasons) == over


def test_the_size_of_the_config(home, cli, over):
    home.config("#" * (MB + over))

    assert ("limit of 1 MB" in cli.run("config", status=over).err) == over


def test_the_nesting_of_the_config(home, cli, over):
    home.config("a = " + "[" * (32 + over) + "]" * (32 + over))

    assert ("nested too deeply" if over else "Unknown setting") in cli.run("config", status=1).err


@pytest.mark.parametrize("sides", [("0.0001", "0.00009"), ("1_000_000", "1_000_000.01")])
def test_a_rate_of_your_own(home, cli, sides, over):
    home.config(f"prices.m = {{input = {sides[over]}, output = 0}}")

    assert ("must be dollars" in cli.run("prices", "m", status=over).err) == over


def test_a_name_that_is_looked_up_for_a_price(over):
    assert ("gpt-5" in ModelName("/gpt-5".rjust(500 + over, "x")).forms) != over


def test_the_range_of_trends(cli, over):
    last = date(2026, 1, 1)
    first = last - timedelta(36_599 + over)
    result = cli.run("trends", "--since", first, "--until", last, "--csv", status=2 * over)

    assert ("at most 100 years" in result.err) == over


def test_the_input_of_the_status_line(cli, monkeypatch, over):
    monkeypatch.setattr("tokenbook.cli.statusline.start_search", lambda *_: None)
    monkeypatch.setattr("tokenbook.cli.statusline._INPUT_SECONDS", 60)
    given = json.dumps({"model": "Opus"}).rjust(MB + over)

    assert ("Opus" in cli.run("statusline", stdin=given).out) != over


def test_a_captured_counter_and_amount(recorder, over):
    record(recorder, {"input": 10**12 + over, "reported_usd": 10**6 + over})
    totals = recorder.report()["totals"]

    assert (totals["input"], totals["reported_usd"]) == ((0, 0) if over else (10**12, 10**6))


def test_the_models_of_one_call(recorder, over):
    record(recorder, {f"m{number}": {"output": 1} for number in range(32 + over)})
    outputs = {row["model"]: row["output"] for row in recorder.report()["rows"]}

    assert (len(outputs), outputs.get("other models")) == (32, 2 if over else None)


def test_the_groups_of_a_calls_report(recorder, over):
    models = [{"model": f"m{number}", "output": 1} for number in range(200 + over)]
    for start in range(0, len(models), 30):
        record(recorder, models[start : start + 30])
    report = recorder.report()

    assert (len(report["rows"]), report["omitted_groups"]) == (200, over)
    assert report["totals"]["output"] == 200 + over


def test_a_label(recorder, over):
    label = "é" * 64 + "a" * over  # The limit is in bytes.
    record(recorder, {"output": 1}, model=label)

    assert (recorder.report()["rows"][0]["model"] == label) != over


def test_the_timeout(home):
    Recorder(timeout=3600).close()
    for timeout in (0, 3601, float("nan")):
        with pytest.raises(UsageError, match="at most 3600"):
            Recorder(timeout=timeout)


def test_a_response_body(recorder, monkeypatch, over):
    assert framing.MAX_BYTES == 512 * MB
    monkeypatch.setattr(framing, "MAX_BYTES", MB)
    body = json.dumps(replies.chat()).encode().ljust(MB + over)
    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=body))
    client = recorder.instrument(httpx.Client(transport=transport))

    assert client.post("http://mock.invalid/v1/chat/completions", json={}).content == body
    assert recorder.report()["totals"]["output"] == (0 if over else 200)


def test_what_an_agent_prints(monkeypatch, over):
    assert statistics.MAX_DOCUMENT_BYTES == 256 * MB
    monkeypatch.setattr(statistics, "MAX_DOCUMENT_BYTES", MB)
    printed = statistics.Statistics("claude")
    printed.feed(b'{"session_id": "s"}'.ljust(MB + over))
    printed.feed(b"\n")

    assert printed.session == (None if over else "s")


def test_a_machines_name(home, cli, over):
    result = cli.run("machine", "export", home.path / "a", "--name", "n" * (64 + over), status=2 * over)

    assert ("up to 64" in result.err) == over


def test_a_name_that_leaves_the_machine(home, over):
    assert Portable(Projects({}, {})).text("n" * (512 + over)) == "n" * 512


def piece(size, noise=0):
    """It unpacks to `size` bytes, of which `noise` cannot be compressed."""

    def holding(content):
        return body.Piece("claude", "0" * 16, 1, False, Raw(msgpack.encode(content)))

    frame = len(msgpack.encode(holding(bytes(MB)))) - MB
    return holding(Random(0).randbytes(noise).ljust(size - frame, b"\0"))


def survives(*pieces):
    file = io.BytesIO()
    try:
        body.write_bundle(file, Header("desk", "a", 1, ""), pieces)
        file.seek(0)
        return sum(1 for _ in body.read_pieces(file, read_header(file))) == len(pieces)
    except BundleError:
        return False


def test_a_piece_of_a_bundle(over):
    assert survives(piece(32 * MB + over)) != over


def test_the_ratio_of_a_bundle(over):
    assert survives(piece(32 * MB), piece(30 * MB, noise=30 * MB // (105 if over else 95))) != over


def test_the_size_of_a_bundle(monkeypatch, over):
    assert body.MAX_BYTES == 16 * 2**30
    monkeypatch.setattr(body, "MAX_BYTES", 2 * MB)

    assert survives(piece(MB), piece(MB + over)) != over
