"""One function for each kind of input. It makes a damaged one, and raises if tokenbook takes it badly."""

import io
import json
import logging
import re
import shutil
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import httpx
from msgspec import Raw, msgpack

from tests.capture import replies
from tests.fuzz import mutations
from tests.support.cli import Cli
from tests.support.logs import ago, reply
from tokenbook import Recorder
from tokenbook.ledger.store.segments import pack
from tokenbook.reports.catalog import REPORTS
from tokenbook.sources.discovery import Search
from tokenbook.sources.log import Log
from tokenbook.sources.registry import BUILT_IN
from tokenbook.team.bundles import body
from tokenbook.team.bundles.header import read_header

SAMPLES = Path(__file__).parents[1] / "samples"
_KEPT_GOING = r"rejected|\(\d+\)$"  # A bad record, or usage that a log never held.
cli = Cli()


def _sample(home, source):
    """Copies a source's made-up logs into the home, and returns their files."""
    shutil.copytree(SAMPLES / source.name / "home", home.path, dirs_exist_ok=True)
    return sorted(path for path in home.path.rglob("*") if path.is_file())


def _some_reports(rng, **options):
    names = [name for name in REPORTS if name not in ("statusline", "compare", "trends")]
    for name in rng.sample(names, 2):
        style = rng.choice(["--json", "--csv", *([] if name == "events" else ["--markdown", "--no-color"])])
        zone = rng.choice(["UTC", "Pacific/Kiritimati", "America/St_Johns"])
        out = cli.run(name, "--all", style, "--timezone", zone, **options).out
        assert style == "--json" or not {"\x1b", "\0"} & set(out), f"{name} printed a control character"


def readers(home, rng):
    """Many small changes, each through reading and packing alone, which is quick."""
    source = rng.choice(BUILT_IN)
    files = _sample(home, source)
    logs = Search(source).logs
    for _ in range(40):
        intact = (path := rng.choice(files)).read_bytes()
        for _ in range(rng.randint(1, 3)):
            mutations.file(rng, path)
        for log in logs:
            for segment in pack("", source.reader()(Log(log)), [200_000]).segments:
                segment.records()  # What is stored can be loaded.
        path.write_bytes(intact)


def logs(home, rng):
    """Through the ledger and the reports, twice, so that changed logs meet their own history."""
    files = _sample(home, rng.choice(BUILT_IN))
    for _ in range(2):
        for _ in range(rng.randint(1, 8)):
            mutations.file(rng, rng.choice(files))
        lost = [lack for lack in cli.json("monthly")["incomplete"] if not re.search(_KEPT_GOING, lack)]
        assert not lost, lost
    _some_reports(rng)
    cli.run("machine", "export", exported := home.path / "a.tokenbook", "--name", "a")
    cli.run("machine", "import", exported, env={"TOKENBOOK_STORE_PATH": home.path / "other.db"})


def neighbours(home, rng):
    """Bad lines cost the good ones nothing."""
    source = rng.choice([source for source in BUILT_IN if any((SAMPLES / source.name).rglob("*.jsonl"))])
    files = _sample(home, source)
    tidy = cli.rows("events", "--all", env={"TOKENBOOK_STORE": 0})
    for path in files:
        if path.suffix == ".jsonl":
            path.write_bytes(mutations.untidy_lines(rng, path.read_bytes()))
    assert cli.rows("events", "--all") == tidy, source.name


def _events(each):
    return b"".join(b"data: %s\n\n" % event for event in each)


def _aws_events(each):
    payloads = [json.dumps({"bytes": b64encode(event).decode()}).encode() for event in each]
    return b"".join((len(one) + 16).to_bytes(4) + bytes(8) + one + bytes(4) for one in payloads)


_JSON, _SSE = ("application/json", b"".join), ("text/event-stream", _events)
_AWS = ("application/vnd.amazon.eventstream", _aws_events)
_COSTS = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1.5}, "seconds": 3}
_ADVISED = {**replies.MESSAGE_USAGE, "iterations": [{"type": "advisor_message", "input_tokens": 5}]}
_EXCHANGES = [
    ("/v1/chat/completions", _JSON, [replies.chat({**replies.CHAT_USAGE, **_COSTS}, service_tier="flex")]),
    ("/v1/chat/completions", _JSON, [replies.chat({**replies.CHAT_USAGE, "cost_in_usd_ticks": 5})]),
    ("/v1/chat/completions", _SSE, replies.CHAT_STREAM),
    ("/v1/responses", _JSON, [replies.response()]),
    ("/v1/responses", _SSE, replies.RESPONSE_STREAM),
    ("/v1/messages", _JSON, [replies.message(_ADVISED)]),
    ("/v1/messages", _SSE, replies.MESSAGE_STREAM),
    ("/model/m/invoke-with-response-stream", _AWS, replies.MESSAGE_STREAM),
    ("/v1/models/m:generateContent", _JSON, [replies.content()]),
    ("/v1/models/m:streamGenerateContent", _SSE, replies.CONTENT_STREAM),
    ("/v1/models/m:predict", _JSON, [{"predictions": [{"embeddings": {"statistics": {"token_count": 4}}}]}]),
    ("/v1/images/generations", _JSON, [{"data": [{}], "usage": replies.RESPONSE_USAGE}]),
    ("/v1/audio/transcriptions", _JSON, [{"duration": 2.5, "usage": {"seconds": 3}}]),
    ("/v1/videos", _JSON, [{"id": "v", "status": "completed", "seconds": "4", "video": {"duration": 4}}]),
]


def responses(home, rng):
    """The application gets its bytes, and every call is recorded as ended."""
    calls = 25
    with Recorder() as recorder, mock.patch.object(logging.getLogger("tokenbook"), "warning") as warn:
        answers = []
        client = recorder.instrument(httpx.Client(transport=httpx.MockTransport(lambda _: answers.pop())))
        for _ in range(calls):
            path, (content_type, framed), events = rng.choice(_EXCHANGES)
            each = [(event if isinstance(event, str) else json.dumps(event)).encode() for event in events]
            for number in rng.choices(range(len(each)), k=rng.randint(1, 3)):
                each[number] = mutations.json_text(rng, each[number])
            body = mutations.raw(rng, framed(each)) if rng.random() < 0.2 else framed(each)
            step = rng.choice([7, 500, 2**16]) + len(body) // 1000
            chunks = (body[start : start + step] for start in range(0, len(body), step))
            answers.append(httpx.Response(200, headers={"content-type": content_type}, content=chunks))
            asked = {"model": "m", "stream": framed is _events, "size": "1x1", "seconds": 4}
            if changed_for_usage := asked["stream"] and rng.random() < 0.5:
                asked["stream_options"] = {}
            else:
                asked["stream_options"] = {"include_usage": True}
                if not asked["stream"]:
                    asked = mutations.value(rng, asked)
            got = client.post(f"http://mock.invalid{path}", content=json.dumps(asked)).content
            assert changed_for_usage or got == body
    assert not [call for call in warn.call_args_list if "stays pending" in call.args[0]], warn.call_args_list
    assert cli.totals("calls", "--all")["events"] == calls
    cli.run("calls", "--all")
    _some_reports(rng)


def bundles(home, rng):
    """A bundle is taken whole or refused whole. Its checksum is mostly right, so that the damage gets in."""
    _sample(home, rng.choice(BUILT_IN[:3]))
    cli.run("machine", "export", path := home.path / "a.tokenbook", "--name", "a")
    with path.open("rb") as file:
        header = read_header(file)
        pieces = list(body.read_pieces(file, header))
    elsewhere = {
        "HOME": home.path / "other",
        "USERPROFILE": home.path / "other",
        "TOKENBOOK_STORE_PATH": home.path / "other.db",
    }
    for later in range(12):
        piece, written = rng.choice(pieces), io.BytesIO()
        with suppress(OverflowError, UnicodeError):  # MessagePack cannot hold every value.
            records = msgpack.encode(mutations.value(rng, msgpack.decode(piece.records)))
            changed = body.Piece(piece.source, piece.log, piece.parser, rng.random() < 0.2, Raw(records))
            others = rng.sample(pieces, rng.randint(0, 2))
            body.write_bundle(written, header._replace(exported=later), [changed, *others])
        data = written.getvalue()
        path.write_bytes(mutations.raw(rng, data) if rng.random() < 0.2 else data)
        before = cli.totals("monthly", env=elsewhere)
        if (result := cli.run("machine", "import", path, env=elsewhere, status=None)).status:
            assert "Nothing in it was applied" in result.err, result.err
            assert cli.totals("monthly", env=elsewhere) == before
    _some_reports(rng, env=elsewhere)


_RATES = {"input": 3, "output": "$15", "cache_read": 0.3}
_SETTINGS = {
    "store": {"enabled": True, "path": "events.db"},
    "capture": {"url": "calls.db"},
    "reports": {"timezone": "Europe/Berlin", "week_start": "sunday"},
    "budget": {"monthly_usd": 200},
    "sources": {"modules": []},
    "prices": {
        "m": [{**_RATES, "from": "2026-01-31", "provider": "p", "tier": "fast"}],
        "claude-sonnet-4-5": {**_RATES, "long_context": {"above": 100, **_RATES}},
    },
}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)} = {_toml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def config(home, rng):
    """It works, or stops with a message."""
    # These win over the file, so that no damaged path or URL is ever used.
    home.env(TOKENBOOK_STORE_PATH=home.store, TOKENBOOK_CAPTURE_URL=home.path / "calls.db")
    home.claude_log("a.jsonl", reply("m", input=500, output=5, at=ago(minutes=5)))
    for _ in range(10):
        name = rng.choice(list(_SETTINGS))
        settings = {**_SETTINGS, name: mutations.value(rng, _SETTINGS[name])}
        text = "\n".join(f"{name} = {_toml(table)}" for name, table in settings.items())
        data = text.encode(errors="surrogatepass")
        home.config(mutations.raw(rng, data) if rng.random() < 0.2 else data)
        result = cli.run(rng.choice(["weekly", "trends", "config"]), status=None)
        assert result.status == 0 or result.err.startswith("tokenbook: "), result


def statusline(home, rng):
    """Whatever it is handed, it prints one line of figures."""
    log = home.claude_log("a.jsonl", reply("m", input=500, output=5, at=ago(minutes=5)))
    cli.run("collect")
    window = {"used_percentage": 40, "resets_at": int(datetime.now(UTC).timestamp()) + 3600}
    handed = {
        "session_id": "a",
        "transcript_path": str(log),
        "model": {"display_name": "Opus"},
        "cost": {"total_cost_usd": 1.5},
        "context_window": {"context_window_size": 9000, "current_usage": {"input_tokens": 5}},
        "rate_limits": {"five_hour": window, "seven_day": window},
    }
    with mock.patch("tokenbook.cli.statusline.start_search"):
        for _ in range(20):
            given = mutations.json_text(rng, json.dumps(mutations.value(rng, handed)).encode())
            out = cli.run("statusline", "--no-color", stdin=given.decode(errors="replace")).out
            assert out[:-1].isprintable() and not out.startswith("tokenbook:"), out
    cli.run("limits")


TARGETS = {
    target.__name__: target for target in (readers, logs, neighbours, responses, bundles, config, statusline)
}
