"""`doctor --repair` saves all that can be read of a damaged file, and says what it could not."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.first_release import first_release
from tests.support.logs import reply
from tests.support.permissions import is_private
from tests.support.store import sql

PAGE = 8192
WORK = ".claude-work/projects/p"
BY_ACCOUNT = {"default": 1 + 20 + 50_000, "claude-work": 300 + 4000}


@pytest.fixture
def sound(home, cli):
    """Each account has a log that is there and one that is gone, and another machine has sent one."""
    other = dict.fromkeys(("HOME", "USERPROFILE", "XDG_DATA_HOME"), home.path / "other")
    home.log("other/.claude/projects/p/far.jsonl", reply("far", output=50_000, session="far"))
    cli.run("machine", "export", home.path / "far.tokenbook", "--name", "far", env=other)
    cli.run("machine", "import", home.path / "far.tokenbook")
    home.claude_log("live.jsonl", reply("m1", output=1, session="live"))
    home.log(f"{WORK}/busy.jsonl", reply("m3", output=300, session="busy"))
    gone = [
        home.claude_log("gone.jsonl", reply("m2", output=20, session="gone", tools=[("c1", "Bash")])),
        home.log(f"{WORK}/past.jsonl", reply("m4", output=4000, session="past")),
    ]
    cli.run("collect", env={"CLAUDE_CONFIG_DIR": home.path / ".claude-work"})
    for log in gone:
        log.unlink()
    return home.store.read_bytes()


def by_account(cli, *words):
    return {row["account"]: row["output"] for row in cli.rows("monthly", "--by", "account", *words)}


def root_pages(ledger):
    return dict(sql(ledger, "SELECT rootpage, name FROM sqlite_master WHERE rootpage"))


def spoil(ledger, data, page, filling=bytes(PAGE)):
    for path in filter(Path.is_file, ledger.parent.glob("events.db*")):
        path.unlink()
    ledger.write_bytes(data[: (page - 1) * PAGE] + filling + data[page * PAGE :])


@pytest.mark.parametrize("filling", [bytes(PAGE), random.Random(1).randbytes(PAGE)], ids=["zeros", "noise"])
def test_whichever_page_is_lost_the_totals_are_saved(home, cli, sound, filling):
    names, noticed = root_pages(home.store), 0
    for page in range(1, len(sound) // PAGE + 1):
        spoil(home.store, sound, page, filling)
        is_used = page == 1 or page in names
        noticed += cli.run("collect", status=1 if is_used else None).status
        lost_detail = names.get(page) == "contents"
        said = cli.run("doctor", "--repair", status=int(lost_detail)).out
        assert by_account(cli) == BY_ACCOUNT, names.get(page, page)
        assert by_account(cli, "--no-history")["claude-work"] == 300
        assert ("Lost: single requests" in said) == lost_detail
        assert len(cli.run("events").out.splitlines()) == (2 if lost_detail else 5)
        cli.run("collect")
        if names.get(page) in ("day_sums", "rollup", "keys"):
            assert "Nothing was lost." in said
    assert noticed > len(names)


def test_the_rows_below_a_lost_root_are_found(home, cli):
    logs = [home.claude_log(f"{n:0150}.jsonl", reply(f"m{n}", output=1, session=f"s{n}")) for n in range(400)]
    cli.run("collect")
    for log in logs:
        log.unlink()
    data = home.store.read_bytes()
    for page, name in root_pages(home.store).items():
        if name in ("files", "segments", "contents"):
            assert data[(page - 1) * PAGE] == 5  # It holds no rows itself.
            spoil(home.store, data, page)
            cli.run("doctor", "--repair")
            assert len(cli.run("events").out.splitlines()) == cli.totals("monthly")["output"] == 400


def test_a_lost_page_in_a_long_run_of_records_costs_no_total(home, cli):
    log = home.claude_log("a.jsonl", *(reply(f"m{n}", input=n, output=1) for n in range(3000)))
    cli.run("collect")
    data, ((blob,),) = home.store.read_bytes(), sql(home.store, "SELECT sightings FROM contents")
    spoil(home.store, data, data.index(blob[12_000:12_016]) // PAGE + 1)
    log.parent.rename(away := home.path / "away")  # As with an unplugged disk, the log's own times stay.
    cli.run("doctor", "--repair", status=1)
    assert cli.totals("monthly")["output"] == 3000
    away.rename(log.parent)
    assert len(cli.run("events").out.splitlines()) == cli.totals("monthly")["output"] == 3000


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM segments",
        "DELETE FROM files",
        "DELETE FROM keys",
        "DROP TABLE rollup",
        "DROP TABLE folders",
    ],
)
def test_lost_rows_are_made_up_for(home, cli, sound, statement):
    sql(home.store, statement)
    assert "doctor --repair" in cli.run("doctor", status=1).out
    cli.run("doctor", "--repair")
    assert by_account(cli) == BY_ACCOUNT
    assert by_account(cli, "--no-history")["claude-work"] == 300
    assert [row["calls"] for row in cli.rows("tools")] == [1]


def test_notes_receipts_and_unknown_tables_are_kept(home, cli, sound):
    sql(home.store, "INSERT INTO sent VALUES ('team', 77, 'stamp', 1, 'log', 1, x'5b5d')")
    sql(home.store, "INSERT INTO self VALUES ('person', 'ana')")
    sql(home.store, "CREATE TABLE later (n INTEGER, share REAL, name TEXT PRIMARY KEY) WITHOUT ROWID")
    sql(home.store, "INSERT INTO later VALUES (-5000000000, 0.5, 'é')")
    tables = ("sent", "self", "later", "folders", "bundles", "directories")
    before = [sql(home.store, f"SELECT * FROM {table}") for table in tables]
    sql(home.store, "DROP TABLE day_sums")
    cli.run("doctor", "--repair")
    assert [sql(home.store, f"SELECT * FROM {table}") for table in tables] == before
    assert sql(home.store, "SELECT max(id) > 77 FROM segments") == [(1,)]
    assert is_private(home.store)


def test_what_is_only_in_the_wal_is_saved(home, cli, sound):
    write = "db = sqlite3.connect(sys.argv[1], isolation_level=None); db.execute(sys.argv[2]); os._exit(0)"
    insert = "INSERT INTO self VALUES ('person', 'ana')"
    subprocess.run(
        [sys.executable, "-c", f"import os, sqlite3, sys; {write}", home.store, insert], check=True
    )
    assert os.path.getsize(f"{home.store}-wal")
    home.store.write_bytes(bytes(PAGE) + sound[PAGE:])
    cli.run("doctor", "--repair")
    assert ("person", "ana") in sql(home.store, "SELECT * FROM self")


@pytest.mark.parametrize("name", ["sqlite_master", "day_sums", "files"])
def test_a_damaged_ledger_of_the_first_release_is_saved(home, cli, name):
    data = first_release()
    pages = {name: page for page, name in root_pages(home.write(home.store, data)).items()}
    spoil(home.store, data, pages.get(name, 1))
    cli.run("doctor", "--repair")
    assert cli.totals("monthly")["output"] == 21_245 + 4321


def test_history_from_a_bundle_is_still_history_after_its_logs_rows_are_lost(home, cli, sound):
    cli.run("machine", "export", bundle := home.path / "own.tokenbook")
    home.store.unlink()
    cli.run("machine", "import", bundle)
    page = next(page for page, name in root_pages(home.store).items() if name == "files")
    spoil(home.store, home.store.read_bytes(), page)
    cli.run("doctor", "--repair")
    assert by_account(cli)["default"] == 1 + 20
    cli.run("prune", "--departed-before", "2027-01-01", "--apply")
    assert by_account(cli)["default"] == 1
