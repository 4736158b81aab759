import itertools
import os
import random
from datetime import UTC, datetime

import pytest
from msgspec import Raw, msgpack

from tests.support.logs import codex_response, codex_session, codex_turn, prompt, reply, tool_result
from tests.support.records import stored
from tokenbook.ledger.store.projects import Projects
from tokenbook.sources.repositories import Project
from tokenbook.team.bundles.body import Piece, Records, read_pieces, write_bundle
from tokenbook.team.bundles.header import Header, read_header
from tokenbook.team.portable import Portable
from tokenbook.usage import times
from tokenbook.usage.records import Origin, Sighting
from tokenbook.usage.zstd import zstd

HEADER = Header("stranger", "abc", 1, "")


@pytest.fixture
def bundle(machine, tmp_path):
    ana = machine("ana")
    ana.claude_log("a.jsonl", prompt("u1"), reply("m1", output=1, tools=[("c1", "Bash")]), tool_result("c1"))
    ana.claude_log("b.jsonl", reply("m2", output=10))
    ana.run("machine", "export", tmp_path / "ana.tokenbook", "--name", "ana")
    return tmp_path / "ana.tokenbook"


def crafted(path, *sightings):
    with path.open("wb") as file:
        pieces = (Records([sighting], [], [], [], []) for sighting in sightings)
        write_bundle(
            file, HEADER, [Piece("claude", "0" * 16, 1, False, Raw(msgpack.encode(p))) for p in pieces]
        )
    return path


def test_a_machine_comes_and_goes_with_its_tool_calls_and_messages(home, cli, bundle):
    home.claude_log("own.jsonl", reply("m2", output=10, text=""), reply("m3", output=100, text=""))
    assert cli.run("machine", "import", bundle).out.startswith("Imported ana")
    assert "0 new requests" in cli.run("machine", "import", bundle).out
    assert cli.totals("monthly")["output"] == 111
    assert (stored(home).calls, len(stored(home).messages)) == ([("Bash", False)], 3)

    assert (
        "Would remove ana: 1 request, 1 tool call and 3 messages" in cli.run("machine", "remove", "ana").out
    )
    assert cli.totals("monthly")["output"] == 111

    cli.run("machine", "remove", "ana", "--apply")
    assert cli.totals("monthly")["output"] == 110
    assert (stored(home).calls, stored(home).messages) == ([], [])
    assert [row["this"] for row in cli.rows("machine", "list")] == [True]
    assert "No machine named 'ana'" in cli.run("machine", "remove", "ana", status=1).err


def test_this_machine_is_chosen_by_its_name(home, cli, bundle, tmp_path):
    home.claude_log("own.jsonl", reply("m3", output=100))
    cli.run("machine", "export", tmp_path / "own", "--name", "desk")
    assert "own bundle" in cli.run("machine", "import", bundle, tmp_path / "own").out

    assert cli.totals("monthly", "--machine", "desk")["output"] == 100
    assert cli.totals("monthly", "--machine", "desk,ana")["output"] == 111
    assert [(row["path"], row["output"]) for row in cli.rows("projects")] == [("/code/shop", 111)]
    assert [row["machine"] for row in cli.rows("machine", "list")] == ["ana", "desk"]
    assert "--from" in cli.run("monthly", "--by", "person", status=2).err


def test_bundles_give_the_same_result_in_any_order(machine, tmp_path):
    ana, files = machine("ana"), [tmp_path / name for name in "123"]
    versions = (
        [reply("m1", output=1, branch="a"), reply("m2", output=10)],
        [reply("m1", output=1, branch="z"), reply("m3", output=2)],
        [reply("m1", output=1, branch="m"), reply("m3", output=100)],
    )
    for file, rows in zip(files, versions, strict=True):
        ana.claude_log("a.jsonl", *rows)
        ana.run("machine", "export", file)
    for number, order in enumerate(itertools.permutations(files)):
        reader = machine(f"reader{number}")
        reader.run("machine", "import", *order, order[0])
        assert {row["branch"]: row["output"] for row in reader.json("monthly", "--by", "branch")["rows"]} == {
            "m": 1,
            "main": 110,
        }


def test_history_travels_and_other_machines_do_not(machine, bundle, tmp_path):
    bo, reader = machine("bo"), machine("reader")
    log = bo.claude_log("gone.jsonl", reply("m9", output=500))
    bo.totals()
    log.unlink()
    bo.run("machine", "import", bundle)
    bo.run("machine", "export", tmp_path / "bo")
    reader.run("machine", "import", tmp_path / "bo")

    assert reader.totals()["output"] == 500


def test_no_text_home_path_or_credential_is_in_a_bundle(machine, tmp_path):
    ana = machine("ana")
    ana.claude_log(
        "canary-log.jsonl",
        prompt("u1", "canary prompt", cwd=str(ana.path)),
        reply("m1", output=1, text="canary reply", cwd=str(ana.path / "canary-client" / "shop")),
        reply("m2", output=1, cwd=str(ana.path), model=str(ana.path / "models" / "tiny.gguf")),
        reply("m3", output=1, cwd="C:\\Users\\canary"),
    )
    start = codex_session(
        cwd="/home/canary/api", remote="https://canary:canary@example.com/acme/api.git?t=canary"
    )
    ana.codex_log("rollout.jsonl", start, codex_turn(), codex_response("r1", output=1))
    ana.run("machine", "export", tmp_path / "out", "--name", "laptop")

    with (tmp_path / "out").open("rb") as file:
        header = read_header(file)
        everything = header.encode() + b"".join(map(msgpack.encode, read_pieces(file, header)))
    assert b"example.com/acme/api" in everything
    for secret in ("canary", ana.path.name, tmp_path.name):
        assert secret.encode() not in everything


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (["/home/ana/api", "/home/ana/code/api"], ["~/api/", "code/api/"]),
        (["/Users/ana", "/mnt/c/Users/ana/x", "/root/y", ""], ["~/", "x/", "y/", ""]),
        (["/home/ana/api", "/home/bo/api"], ["~/api/", "~/api/"]),
        (["/api", "/code/api"], ["/api/", "code/api/"]),
        (["-home-ana-shop", "C--Users-ana-blog"], ["~-shop/", "~-blog/"]),
    ],
)
def test_projects_are_named_without_their_owner(home, folders, names):
    portable = Portable(Projects({("", folder): Project(folder, "") for folder in folders}, {}))
    assert [portable.place(folder)[0] for folder in folders] == names


def test_a_cut_or_changed_bundle_changes_nothing(cli, bundle):
    whole, rng = bundle.read_bytes(), random.Random(0)
    for size in {0, 5, 19, 40, len(whole) - 20, len(whole) - 1, *rng.sample(range(len(whole)), 20)}:
        bundle.write_bytes(whole[:size])
        assert "cut short" in cli.run("machine", "import", bundle, status=1).err
    for at in rng.sample(range(len(whole)), 60):
        bundle.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert "Nothing in it was applied" in cli.run("machine", "import", bundle, status=1).err

    assert cli.totals("monthly")["events"] == 0
    assert len(cli.rows("machine", "list")) == 1


def test_each_bad_file_gets_its_cause_and_the_good_one_is_applied(cli, bundle, tmp_path):
    (newer := tmp_path / "newer").write_bytes(bundle.read_bytes().replace(b"bundle 2", b"bundle 3"))
    (other := tmp_path / "other").write_text("day,cost\n")
    (name := tmp_path / "name").write_bytes(HEADER._replace(machine="\x1b[2J").encode())
    err = cli.run(
        "machine", "import", newer, other, name, tmp_path / "absent", tmp_path, bundle, status=1
    ).err

    causes = "newer tokenbook", "not a tokenbook bundle", "damaged", "No such file", "not a file"
    assert [cause in line for cause, line in zip(causes, err.splitlines(), strict=True)] == [True] * 5
    assert cli.totals("monthly")["output"] == 11


@pytest.mark.parametrize(
    "fault",
    [
        {"output": -1},
        {"output": 10**13},
        {"key": 2**63},
        {"at": datetime(1, 1, 2, tzinfo=UTC)},
        {"logged": 7},
        {"origin": Origin("s", "/" * 9999)},
    ],
)
def test_an_impossible_record_undoes_the_sound_ones_before_it(cli, tmp_path, fault):
    sound = {"key": 1, "at": datetime(2026, 1, 1, tzinfo=UTC), "origin": Origin(), "model": "m", "output": 1}
    path = crafted(tmp_path / "bad", Sighting(**sound), Sighting(**sound | {"key": 2} | fault))

    assert "impossible record" in cli.run("machine", "import", path, status=1).err
    assert cli.totals("monthly")["events"] == 0


def test_a_decompression_bomb_is_refused(cli, tmp_path):
    frame = zstd.compress(bytes(100 * 2**20))
    (tmp_path / "one").write_bytes(HEADER.encode() + len(frame).to_bytes(4) + frame)
    large = Sighting(1, datetime(2026, 1, 1, tzinfo=UTC), Origin(), "m" * 20 * 2**20)
    for path in (tmp_path / "one", crafted(tmp_path / "many", large, large, large)):
        assert "unpacks to far more" in cli.run("machine", "import", path, status=1).err


def test_export_replaces_only_a_bundle_and_checks_the_name(home, cli, bundle):
    notes = home.write("notes.txt", "mine")
    assert "not a bundle" in cli.run("machine", "export", notes, status=1).err
    assert notes.read_text() == "mine"
    assert "--name takes" in cli.run("machine", "export", bundle, "--name", "../x", status=2).err
    assert "Cannot write" in cli.run("machine", "export", home.path / "no" / "x", status=1).err
    whole = bundle.read_bytes()
    assert "holds 2 requests that this export lacks" in cli.run("machine", "export", bundle, status=1).err
    assert bundle.read_bytes() == whole
    bundle.write_bytes(newer := whole.replace(b"bundle 2", b"bundle 3"))
    assert "newer tokenbook" in cli.run("machine", "export", bundle, status=1).err
    assert bundle.read_bytes() == newer


def test_without_a_store_a_machine_exports_but_does_not_import(home, cli, machine, bundle, tmp_path):
    home.claude_log("a.jsonl", reply("m9", output=9))
    home.env(TOKENBOOK_STORE=0)
    assert "TOKENBOOK_STORE=0" in cli.run("machine", "import", bundle, status=1).err
    cli.run("machine", "export", bundle := tmp_path / "unstored")
    home.env(TOKENBOOK_STORE=None)

    (reader := machine("reader")).run("machine", "import", bundle)
    assert reader.totals()["output"] == 9


def test_sync_gives_each_machine_the_total_and_then_rests(machine, tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    desk, laptop = machine("desk"), machine("laptop")
    log = desk.claude_log("a.jsonl", reply("m1", output=1))
    laptop.claude_log("b.jsonl", reply("m2", output=10))
    for one in (desk, laptop, desk):
        one.run("machine", "sync", shared, "--name", one.name)
    assert desk.totals()["output"] == laptop.totals()["output"] == 11

    before = {path: path.read_bytes() for path in shared.iterdir()}
    assert desk.run("machine", "sync", shared).out == "Nothing new to export from desk.\n"
    assert {path: path.read_bytes() for path in shared.iterdir()} == before

    desk.append(log, reply("m3", output=100))
    desk.run("machine", "sync", shared)
    assert "Imported desk: 1 new request." in laptop.run("machine", "sync", shared).out

    laptop.run("machine", "remove", "desk", "--apply")
    laptop.run("machine", "sync", shared)
    assert laptop.totals()["output"] == 10

    tomorrow = times.now() + 25 * 3_600_000
    monkeypatch.setattr(times, "now", lambda: tomorrow)
    assert desk.run("machine", "sync", shared).out.startswith("Exported desk")


def test_sync_restores_a_lost_ledger_and_mends_its_own_cut_bundle(machine, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    desk = machine("desk")
    log = desk.claude_log("a.jsonl", reply("m1", output=1))
    desk.run("machine", "sync", shared, "--name", "desk")
    (own,) = shared.iterdir()
    os.truncate(own, own.stat().st_size - 3)
    desk.run("machine", "sync", shared)
    log.unlink()
    desk.lose_ledger()
    desk.run("machine", "sync", shared, "--name", "desk")

    assert desk.totals("--machine", "desk")["output"] == 1
    assert [(row["machine"], row["output"]) for row in desk.json("machine", "list")["rows"]] == [("desk", 1)]
    assert "not a folder" in desk.run("machine", "sync", tmp_path / "unmounted", status=1).err


def test_a_url_given_as_a_bundle_keeps_its_password(machine):
    error = machine("ana").run("machine", "import", "postgresql://ana:canary@127.0.0.1/usage", status=1).err
    assert "Cannot import" in error
    assert "canary" not in error


def test_prune_leaves_other_machines_alone(machine, tmp_path):
    ana, reader = machine("ana"), machine("reader")
    for id in ("m1", "m2"):
        ana.claude_log("rewritten.jsonl", reply(id, output=1))
        ana.run("machine", "export", tmp_path / "out")
    reader.run("machine", "import", tmp_path / "out")
    reader.run("prune", "--suppressed", "--departed-before", "2100-01-01", "--apply")

    assert reader.totals()["output"] == 2
