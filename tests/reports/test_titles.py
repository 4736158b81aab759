"""An agent's own title for a session is shown, and kept nowhere."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.logs import (
    codex_response,
    codex_session,
    codex_token_count,
    codex_turn,
    pi_reply,
    pi_session,
    prompt,
    reply,
)
from tests.support.samples import copy_logs
from tokenbook.team.bundles.body import read_pieces
from tokenbook.team.bundles.header import read_header
from tokenbook.usage.zstd import zstd

SAMPLES = Path(__file__).parents[1] / "samples"


def ai(title, session="session-1"):
    return {"type": "ai-title", "aiTitle": title, "sessionId": session}


def custom(title):
    return {"type": "custom-title", "customTitle": title, "sessionId": "session-1"}


def titles(cli, *words):
    return {row["session"]: row["title"] for row in cli.rows("session", *words)}


@pytest.mark.parametrize(
    ("lines", "title"),
    [
        ([], None),
        ([ai("First"), ai("Second")], "Second"),
        ([custom("Old"), custom("Mine"), ai("Repeated")], "Mine"),
        ([custom("Cleared"), custom(""), ai("Its own")], "Its own"),
        ([ai("Own"), ai("Another's", "session-2")], "Own"),
        ([ai("Whole"), '{"type":"ai-title","aiTitle":"Tor'], "Whole"),
        ([ai("Real"), prompt("p", '{"type":"ai-title","aiTitle":"Quoted"}')], "Real"),
        ([ai(["no", "text"])], None),
        ([ai(" Two\n lines \ud800")], "Two lines ?"),
        ([ai("x" * 5000)], "x" * 199 + "…"),
        ([ai("Early"), prompt("p", "x" * 3_000_000)], "Early"),
        ([ai("Early"), prompt("p", "x" * 3_000_000), ai("Late")], "Late"),
    ],
)
def test_claude_codes_title(home, cli, lines, title):
    home.claude_log("a.jsonl", reply("m1", output=1), *lines)
    assert titles(cli) == {"session-1": title}


def test_a_title_follows_its_log_and_goes_with_it(home, cli):
    log = home.claude_log("session-1.jsonl", reply("m1", output=1), ai("Fix the cart"))
    assert "Fix the cart" in cli.run("session").out

    (moved := log.parent.with_name("-code-moved")).mkdir()
    log = log.rename(moved / log.name)
    for words in (["session-1"], ["session-1", "--timeline"], ["--csv"]):
        assert "Fix the cart" in cli.run("session", *words).out

    log.unlink()
    assert titles(cli) == {"session-1": None}


def test_a_title_is_never_stored_exported_or_saved(home, cli, tmp_path):
    home.claude_log("a.jsonl", reply("m1", output=1), ai("Zebra merger"))
    assert titles(cli) == {"session-1": "Zebra merger"}
    cli.run("machine", "export", bundle := tmp_path / "one.tokenbook", "--name", "one")
    cli.run("dashboard", "--output", page := tmp_path / "page.html")

    with closing(sqlite3.connect(home.store)) as db:
        blobs = [zstd.decompress(b) for row in db.execute("SELECT * FROM contents") for b in row[1:]]
    kept = [*blobs, *(file.read_bytes() for file in home.store.parent.iterdir() if file.is_file())]
    with bundle.open("rb") as file:
        kept.append(b"".join(bytes(piece.records) for piece in read_pieces(file, read_header(file))))
    kept.append(page.read_bytes())
    assert all(b"session-1" in data for data in (blobs[0], *kept[-2:]))
    assert not any(b"Zebra" in data for data in kept)


def test_a_title_stays_text(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=1), ai("=1+1 \x1b[2J\u202e<b>|"))
    for words in ([], ["session-1"]):
        assert "=1+1 [2J<b>|" in cli.run("session", *words).out
    assert "'=1+1" in cli.run("session", "--csv").out
    assert "<b>" not in cli.run("session", "--markdown").out


def test_limits_names_codex_sessions_as_its_index_does(home, cli):
    reading = codex_token_count(at="2026-03-10T12:00:01.000Z", windows=[(300, 10, 1773151200)])
    home.codex_log("a.jsonl", codex_session(), codex_turn(), codex_response("r1", output=9), reading)
    home.log(
        ".codex/session_index.jsonl", *({"id": "thread-1", "thread_name": n} for n in ("Old", "New name"))
    )

    (window,) = cli.rows("limits", "--all")
    assert [share["title"] for share in window["sessions"]] == ["New name"]
    assert "thread-1 New name" in cli.run("limits", "--all").out


def test_a_codex_thread_with_no_name_has_the_title_in_the_newest_database(home, cli):
    home.codex_log("a.jsonl", codex_session(), codex_turn(), codex_response("r1", output=9))
    for version in (9, 10):
        with closing(sqlite3.connect(home.path / f".codex/state_{version}.sqlite")) as db:
            db.execute(f"CREATE TABLE threads AS SELECT 'thread-1' AS id, 'From {version}' AS title")
    assert titles(cli) == {"thread-1": "From 10"}


def test_pis_last_name_wins(home, cli):
    names = ({"type": "session_info", "name": name} for name in ("Old", "New"))
    home.pi_log("a.jsonl", pi_session(), pi_reply("r1", output=1), *names)
    assert titles(cli) == {"pi-1": "New"}


@pytest.mark.parametrize("source", ["amp", "droid", "kilo", "opencode"])
def test_other_agents_titles(home, cli, source):
    copy_logs(SAMPLES / source, home)
    assert "Cart" in titles(cli).values()


def test_a_third_partys_title_costs_nothing_when_it_fails(home, cli, tmp_path, monkeypatch):
    (tmp_path / "titled_source.py").write_text("""
from datetime import UTC, datetime
from tokenbook.sources.source import Source
from tokenbook.usage.records import Origin, Sighting

def read(log):
    return [Sighting(n, datetime(2026, 3, 10, tzinfo=UTC), Origin(s), "m", 1) for n, s in enumerate("ab")]

SOURCE = Source("acme", ["~/acme"], ["*.log"], read, title=lambda path, session: {"a": "Known"}[session])
""")
    monkeypatch.syspath_prepend(tmp_path)
    home.config('sources.modules = ["titled_source"]')
    home.write("acme/one.log", "")
    assert titles(cli) == {"a": "Known", "b": None}


def test_the_demo_has_titles(cli):
    assert all(titles(cli, "--demo", "--top", "0").values())
