"""Whatever happens to a ledger or a home, no bundle loses usage, and none comes to be sent that was not."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.logs import prompt, reply, tool_result
from tests.support.permissions import is_private
from tests.support.records import stored
from tests.team.fleet import Bundles, over_databases, over_routes
from tokenbook.ledger.sharing import staging
from tokenbook.ledger.store import delivery, notes
from tokenbook.team.bundles.body import read_pieces, write_bundle
from tokenbook.team.bundles.header import read_header
from tokenbook.usage import times

PRUNE = ("prune", "--departed-before", "2100-01-01", "--apply")


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "synced").mkdir()
    return tmp_path / "synced"


@pytest.fixture
def desk(machine):
    return machine("desk")


def log(machine, output, folder=".claude", **facts):
    return machine.log(f"{folder}/projects/p/{output}.jsonl", reply(f"m{output}", output=output, **facts))


def sync(machine, shared, *words, **options):
    return machine.run("machine", "sync", shared, *words, **options)


def output(machine, *words):
    return machine.totals(*words)["output"]


def restore(machine, backup):
    machine.lose_ledger()
    machine.store.parent.mkdir()
    shutil.copy(backup, machine.store)


def copied(original, copy):
    shutil.copytree(original.path, copy.path, dirs_exist_ok=True)
    return copy


def held_in(reader, *bundles):
    reader.run("machine", "import", *bundles)
    return output(reader)


def exported(machine, sender, **options):
    reader = machine(f"reader-of-{sender.name}")
    sender.run("machine", "export", reader.path / "out", **options)
    return held_in(reader, reader.path / "out")


@pytest.mark.parametrize("way", ["sync", "import"])
def test_a_restored_ledger_takes_back_what_only_its_bundle_holds(machine, desk, shared, tmp_path, way):
    log(desk, 4000)
    sync(desk, shared)
    desk.run("backup", tmp_path / "backup")
    later = log(desk, 3000)
    sync(desk, shared)
    later.unlink()
    restore(desk, tmp_path / "backup")
    (bundle,) = shared.iterdir()
    assert "holds 1 request that" in desk.run("machine", "export", bundle, status=1).err

    assert "own bundle" in desk.run("machine", way, shared if way == "sync" else bundle).out
    assert output(desk) == exported(machine, desk) == 7000
    assert output(desk, "--no-history") == 4000
    sync(desk, shared)
    assert list(shared.iterdir()) == [bundle]
    assert held_in(machine("new"), bundle) == 7000
    assert sync(desk, shared).out.startswith("Nothing new")


@over_routes
def test_history_taken_back_after_a_loss_travels_on(desk, shared, route):
    gone = log(desk, 4000, cwd="/code/blog")
    log(desk, 2000, cwd="/code/blog")
    sync(desk, shared, "--name", "desk")
    gone.unlink()
    desk.lose_ledger()

    assert "earlier ledger was gone" in desk.run("monthly").err
    assert "Exported desk" in sync(desk, shared).out
    assert "earlier ledger was gone" not in desk.run("monthly").err
    route.send(desk)
    assert route.by("machine") == {"desk": 6000}
    assert route.by("project") == {"blog": 6000}
    assert [(row["project"], row["output"]) for row in desk.json("projects")["rows"]] == [("blog", 6000)]


def test_what_comes_back_counts_once_with_its_tool_calls(desk, shared, tmp_path):
    path = desk.claude_log("a.jsonl", prompt("u1"), reply("m1", output=1, tools=[("c1", "Bash")]))
    desk.totals()
    desk.run("backup", tmp_path / "backup")
    desk.append(
        path, tool_result("c1"), reply("m1", output=5), reply("m2", output=10, tools=[("c2", "Read")])
    )
    sync(desk, shared)
    before = desk.json("tools")["rows"], desk.totals()
    path.unlink()
    restore(desk, tmp_path / "backup")
    for _ in range(2):
        desk.run("machine", "import", *shared.iterdir())
        assert (desk.json("tools")["rows"], desk.totals()) == before
    assert [name for name, _ in stored(desk).calls] == ["Bash", "Read"]


@over_databases
def test_what_comes_back_keeps_its_account_and_is_held_back_as_before(machine, desk, shared, route):
    desk.config('[accounts.personal]\nclaude = "~/.claude-personal"')
    logs = [log(desk, 1), log(desk, 10, cwd=str(desk.path / "side" / "game"))]
    logs.append(log(desk, 100, ".claude-personal"))
    sync(desk, shared)
    for path in logs:
        path.unlink()
    desk.config("")
    desk.lose_ledger()
    sync(desk, shared)
    assert output(desk, "--account", "personal") == 100
    assert exported(machine, desk, env={"CLAUDE_CONFIG_DIR": desk.path / ".claude"}) == 11

    desk.run(*desk.push_words(route.url), "--exclude-project", "~/side")
    assert route.counts() == (0, 0)
    desk.run(*desk.push_words(route.url), "--include-project", "~/side", "--exclude-project", "game")
    assert route.by("account") == {"default": 1}
    desk.run(*desk.push_words(route.url), "--account", "personal")
    assert route.by("account") == {"default": 1, "personal": 100}


@pytest.mark.parametrize("name", [(), ("--name", "desk")])
@pytest.mark.parametrize("copy_first", [False, True])
def test_a_copied_home_is_another_machine(machine, desk, shared, name, copy_first):
    log(desk, 4000)
    sync(desk, shared, *name)
    laptop = copied(desk, machine("laptop"))
    log(desk, 2000)
    log(laptop, 3000)
    pair = (laptop, desk) if copy_first else (desk, laptop)
    notes_shown = [sync(one, shared).err for one in (*pair, *pair)]

    assert output(desk) == output(laptop) == held_in(machine("new"), *shared.iterdir()) == 9000
    assert (exported(machine, desk), exported(machine, laptop)) == (6000, 7000)
    assert "another --name" in notes_shown[1]
    assert all(sync(one, shared).out.startswith("Nothing new") for one in pair)


def test_two_machines_of_one_name_are_both_current_at_a_third_until_one_falls_silent(
    machine, desk, shared, monkeypatch
):
    other, reader = machine("other"), machine("reader")
    for one, tokens in (desk, 1), (other, 10):
        log(one, tokens)
        sync(one, shared, "--name", "desk")
    held_in(reader, *shared.iterdir())
    assert output(reader, "--no-history") == 11

    much_later = times.now() + 31 * 86_400_000
    monkeypatch.setattr(times, "now", lambda: much_later)
    sync(desk, shared)
    assert (held_in(reader, *shared.iterdir()), output(reader, "--no-history")) == (11, 1)


def test_an_exact_clone_loses_nothing(machine, desk, shared, monkeypatch):
    monkeypatch.setattr(notes.Notes, "seat", lambda _: "same")
    log(desk, 4000)
    sync(desk, shared)
    clone = copied(desk, machine("clone"))
    log(desk, 2000)
    log(clone, 3000)
    for one in (desk, clone, desk):
        sync(one, shared)
    assert output(desk) == output(clone) == 9000


def test_a_new_disk_takes_its_history_back_when_told_to(machine, desk, shared):
    log(desk, 4000)
    sync(desk, shared, "--name", "desk")
    (old,) = shared.iterdir()
    log(new := machine("new"), 2000)
    assert "--mine" in sync(new, shared, "--name", "desk").err

    new.run("machine", "import", "--mine", old)
    assert sync(new, shared).err == ""
    assert exported(machine, new) == 6000
    new.run(*PRUNE)
    assert output(new) == 2000


def test_a_renamed_machine_does_not_import_itself(desk, shared):
    path = log(desk, 4000)
    sync(desk, shared, "--name", "old")
    sync(desk, shared, "--name", "new")
    path.unlink()
    desk.run(*PRUNE)
    sync(desk, shared)

    assert output(desk) == 0
    assert [row["machine"] for row in desk.json("machine", "list")["rows"]] == ["new"]
    assert len(list(shared.iterdir())) == 2


def test_a_machine_that_imported_itself_under_version_1_stops_counting_twice(desk, shared, monkeypatch):
    path = log(desk, 4000)
    sync(desk, shared, "--name", "old")
    (bundle,) = shared.iterdir()
    with bundle.open("rb") as file:
        header = read_header(file)
        pieces = list(read_pieces(file, header))
    with bundle.open("wb") as file:
        write_bundle(file, header._replace(version=1), pieces)
    with closing(sqlite3.connect(desk.store)) as db, db:
        db.execute("UPDATE self SET value = ? WHERE name LIKE 'size of %'", (str(bundle.stat().st_size),))
    with monkeypatch.context() as released:
        released.setattr("tokenbook.team.bundles.ownership.is_own", lambda *_: False)
        assert "Imported old" in sync(desk, shared, "--name", "new").out

    sync(desk, shared)
    path.unlink()
    desk.run(*PRUNE)
    assert output(desk) == 0


def test_a_version_1_bundle_of_this_name_comes_back_into_a_new_ledger(machine, desk, shared):
    shutil.copy(Path(__file__).parents[1] / "released" / "laptop.tokenbook", shared)
    sync(desk, shared, "--name", "laptop")
    assert exported(machine, desk) == 21_245 + 321


def test_only_pruning_makes_a_bundle_smaller(machine, desk, tmp_path):
    desk.config('[accounts.personal]\nclaude = "~/.claude-personal"')
    old = log(desk, 1)
    log(desk, 10)
    log(desk, 100, ".claude-personal")
    export = ("machine", "export", tmp_path / "out")
    desk.run(*export)
    old.unlink()
    desk.run(*PRUNE)

    narrow = {"CLAUDE_CONFIG_DIR": desk.path / ".claude"}
    assert "holds 1 request that" in desk.run(*export, env=narrow, status=1).err
    desk.run(*export)
    assert held_in(machine("reader"), tmp_path / "out") == 110
    assert is_private(tmp_path / "out")
    assert not list(tmp_path.glob(".*"))


def test_sync_takes_back_what_the_ledger_has_dropped_unasked(machine, desk, shared):
    path = log(desk, 4000)
    sync(desk, shared)
    path.unlink()
    desk.run(*PRUNE)
    with closing(sqlite3.connect(desk.store)) as db, db:
        db.execute("DELETE FROM self WHERE name = 'pruned'")
    sync(desk, shared)
    assert output(desk) == held_in(machine("reader"), *shared.iterdir()) == 4000


@over_routes
def test_a_receiver_knows_while_a_sender_lacks_something(desk, route):
    log(desk, 1)
    desk.claude_log("canary.jsonl", reply("m2", output=-5))
    unreadable = desk.write(".zcode/cli/db/db.sqlite", "Not a database. " * 100)
    route.send(desk)
    who = "desk" if isinstance(route, Bundles) else "desk on desk"
    lacks = [
        f"claude: {who} cannot use 1 record; run `tokenbook doctor` there",
        f"zcode: {who} cannot read 1 of its logs and folders; run `tokenbook doctor` there",
    ]
    assert route.json("monthly")["incomplete"] == lacks
    if isinstance(route, Bundles):
        assert desk.path.name.encode() not in (route.folder / "desk-0.tokenbook").read_bytes()
        assert route.json("monthly", "--source", "codex")["incomplete"] == []
    else:
        assert route.json("monthly", "--person", "desk")["incomplete"] == lacks
        assert route.json("monthly", "--person", "ana")["incomplete"] == []

    desk.claude_log("canary.jsonl", reply("m2", output=5))
    route.send(desk)
    assert route.json("monthly")["incomplete"] == lacks[1:]
    unreadable.unlink()
    desk.name = "renamed"
    route.send(desk)
    assert route.json("monthly")["incomplete"] == []


@over_databases
def test_an_account_that_is_held_back_makes_no_push_incomplete(desk, route):
    desk.config('[accounts.personal]\nclaude = "~/.claude-personal"\nzcode = "~/.zcode"')
    log(desk, 1)
    log(desk, -5, ".claude-personal")
    desk.write(".zcode/cli/db/db.sqlite", "Not a database. " * 100)
    assert len(desk.json("monthly")["incomplete"]) == 2
    desk.run(*desk.push_words(route.url), "--account", "default")
    assert route.json("monthly")["incomplete"] == []


def test_a_senders_lack_is_not_undone_by_an_older_bundle_and_goes_with_the_machine(machine, desk, tmp_path):
    desk.run("machine", "export", tmp_path / "1", "--name", "desk")
    log(desk, -5)
    desk.run("machine", "export", tmp_path / "2")
    held_in(reader := machine("reader"), tmp_path / "2", tmp_path / "1")
    assert len(reader.json("monthly")["incomplete"]) == 1
    reader.run("machine", "remove", "desk", "--apply")
    assert reader.json("monthly")["incomplete"] == []


def test_a_large_bundle_is_stored_in_turns_and_an_interruption_shows(machine, desk, shared, monkeypatch):
    desk.claude_log("long.jsonl", *(reply(f"r{n}", output=1, text="") for n in range(17_000)))
    sync(desk, shared)
    monkeypatch.setattr(staging, "BATCH_RECORDS", 1)
    reader, real, calls = machine("reader"), delivery.deliver, []

    def deliver(writer, log):
        calls.append(log)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(writer, log)

    monkeypatch.setattr(delivery, "deliver", deliver)
    sync(reader, shared, "--name", "reader", status=None)
    report = reader.json("monthly")
    assert 0 < report["totals"]["output"] < 17_000
    assert "only a part" in report["incomplete"][0]

    sync(reader, shared)
    assert output(reader, "--no-history") == 17_000
    assert reader.json("monthly")["incomplete"] == []


@pytest.mark.parametrize("seed", range(12))
def test_whatever_was_synced_is_kept(machine, shared, tmp_path, seed):
    """Each request is one bit of the total."""
    rng, fleet, synced = random.Random(seed), [machine("m0"), machine("m1")], 0
    logs = {one: {} for one in fleet}
    made = dict.fromkeys(fleet, 0)  # All that was ever logged on a machine, or on the one it was copied from.
    sent = dict.fromkeys(fleet, 0)
    for step in range(36):
        one = rng.choice(fleet)
        backup = tmp_path / f"{one.name}.backup"
        match rng.choice(["log", "sync"] * 3 + ["expire", "backup", "restore", "copy", "lose", "rename"]):
            case "log":
                logs[one][1 << step] = log(one, 1 << step).relative_to(one.path)
                made[one] |= 1 << step
            case "expire" if logs[one]:
                (one.path / logs[one].pop(rng.choice(list(logs[one])))).unlink()
            case "backup":
                one.totals()
                backup.unlink(missing_ok=True)
                one.run("backup", backup)
            case "restore" if backup.exists() and one.store.exists():
                restore(one, backup)
            case "lose" if one.store.exists():
                one.lose_ledger()
            case "copy" if len(fleet) < 4:
                fleet.append(copy := copied(one, machine(f"m{len(fleet)}")))
                logs[copy], made[copy], sent[copy] = dict(logs[one]), made[one], 0
            case "sync" | "rename" as action:
                sync(one, shared, *(("--name", rng.choice("abc")) if action == "rename" else ()))
                sent[one] |= sum(logs[one])
                synced |= sent[one]
                assert output(one) & synced == synced

    for one in fleet * 2:
        sync(one, shared)
    total = held_in(machine("reader"), *shared.iterdir())
    assert total & synced == synced
    for one in fleet:
        assert (output(one), one.totals()["events"]) == (total, total.bit_count())
        own = exported(machine, one)
        assert own & sent[one] == sent[one]
        assert own & ~made[one] == 0
