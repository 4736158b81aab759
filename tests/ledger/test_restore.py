"""A backup comes back whole, by copying or by merging, and a merge loses nothing that is newer."""

import shutil
from itertools import permutations

import pytest

import tokenbook
from tests.support.first_release import first_release
from tests.support.logs import reply
from tests.support.store import contents, sql


def capture(output):
    with tokenbook.Recorder() as recorder:
        recorder.capture(lambda: None, metrics=lambda _: {"output": output}, provider="acme", model="acme-2")


def depart(home, cli, name, output):
    log = home.claude_log(f"{name}.jsonl", reply(name, output=output, tools=[(f"call-{name}", "Bash")]))
    cli.run("collect")
    log.unlink()


def merge(cli, file, *words):
    (row,) = cli.rows("import", file, *words)
    return row["events"], row["calls"]


def output(cli, *words):
    report = cli.json("monthly", *words)
    assert report["incomplete"] == []
    return report["totals"]["output"]


@pytest.fixture
def backup(home, cli, tmp_path):
    """It holds a request with 1 token and a captured call with 20. The ledger and the calls are lost."""
    depart(home, cli, "first", 1)
    capture(20)
    assert "Saved 1 request and 1 captured call to" in cli.run("backup", tmp_path / "backup.db").out
    shutil.rmtree(home.store.parent)
    return tmp_path / "backup.db"


@pytest.mark.parametrize("later", [0, 300])
def test_a_backup_that_is_copied_back_brings_its_calls(home, cli, backup, later):
    home.write(home.store, backup.read_bytes())
    if later:
        capture(later)
    cli.run("collect")
    assert output(cli) == 21 + later
    assert "Saved 1 request and" in cli.run("backup", backup, "--force").out
    assert cli.json("doctor")["ok"]


def test_a_backup_is_not_replaced_by_one_without_its_calls(home, cli, backup):
    merge(cli, backup)
    for path in home.store.parent.glob("calls.db*"):
        path.unlink()
    assert "holds 1 captured call that" in cli.run("backup", backup, "--force", status=1).err


def test_a_merge_keeps_what_is_newer_and_can_be_tried_repeated_and_undone(home, cli, backup):
    depart(home, cli, "newer", 300)
    capture(4000)
    assert (merge(cli, backup, "--dry-run"), output(cli)) == ((1, 1), 4300)
    assert (merge(cli, backup), output(cli)) == ((1, 1), 4321)
    assert (merge(cli, backup), output(cli)) == ((0, 0), 4321)
    assert output(cli, "--no-history", "--source", "claude") == 0
    assert [row["calls"] for row in cli.rows("tools")] == [2]
    assert cli.json("doctor")["ok"]
    assert (merge(cli, backup, "--undo", "--dry-run"), output(cli)) == ((1, 1), 4321)
    assert (merge(cli, backup, "--undo"), output(cli)) == ((1, 1), 4300)
    assert "Nothing was imported from" in cli.run("import", "--undo", backup, status=1).err


def test_order_never_matters_and_an_undo_leaves_what_another_backup_holds(home, cli, backup, tmp_path):
    merge(cli, backup)
    depart(home, cli, "second", 300)
    capture(4000)
    cli.run("backup", later := tmp_path / "later.db")
    for files in permutations([backup, later]):
        shutil.rmtree(home.store.parent)
        for file in files:
            merge(cli, file)
        assert output(cli) == 4321
        merge(cli, files[0], "--undo")
        assert output(cli) == (4321 if files[0] == backup else 21)


def test_merging_the_ledgers_own_backup_stores_nothing_twice(home, cli, tmp_path):
    depart(home, cli, "first", 1)
    cli.run("backup", tmp_path / "backup.db")
    assert merge(cli, tmp_path / "backup.db") == (0, 0)
    assert cli.json("doctor")["store"]["events"] == 1


def test_history_comes_back_to_its_account(home, cli, tmp_path):
    log = home.log(".claude-work/projects/p/a.jsonl", reply("m1", output=7))
    cli.run("collect", env={"CLAUDE_CONFIG_DIR": home.path / ".claude-work"})
    cli.run("backup", tmp_path / "backup.db")
    log.unlink()
    home.store.unlink()
    merge(cli, tmp_path / "backup.db")
    assert output(cli, "--account", "claude-work") == 7


def test_a_backup_of_the_first_release_is_merged_and_left_as_it_is(home, cli, tmp_path):
    data = first_release()
    (file := tmp_path / "old.db").write_bytes(data)
    depart(home, cli, "newer", 100_000)
    assert merge(cli, file) == (69 + 4, 0)
    assert output(cli) == 21_245 + 4321 + 100_000
    assert "desktop" in [row["machine"] for row in cli.rows("machine", "list")]
    assert cli.json("doctor")["ok"] and file.read_bytes() == data
    merge(cli, file, "--undo")
    assert (output(cli), cli.json("doctor")["machines"]) == (100_000, [])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.write_bytes(b"not a backup"),
        lambda file: file.write_bytes(file.read_bytes()[:50_000]),
        lambda file: sql(file, "UPDATE contents SET sightings = x'00'"),
        lambda file: sql(file, "UPDATE tokenbook_calls SET metrics = '[{'"),
        lambda file: sql(file, "PRAGMA user_version = 99"),
    ],
    ids=["foreign", "cut short", "damaged record", "damaged call", "newer"],
)
def test_a_bad_file_changes_nothing(home, cli, backup, spoil):
    depart(home, cli, "newer", 300)
    spoil(backup)
    before = contents(home.store.parent)
    assert backup.name in cli.run("import", backup, status=1).err
    assert contents(home.store.parent) == before


@pytest.mark.parametrize("successor", [None, "globex/shop"])
def test_a_log_that_outlived_its_repository_gets_it_back(home, cli, tmp_path, successor):
    def clone(name):
        home.write("shop/.git/config", f'[remote "origin"]\nurl = https://github.com/{name}.git\n')

    clone("acme/shop")
    cwd = home.write("shop/src/main.py", "").parent
    home.claude_log("a.jsonl", reply("a", output=7, cwd=str(cwd), branch="HEAD"))
    cli.run("collect")
    cli.run("backup", tmp_path / "backup.db")
    shutil.rmtree(home.store.parent)
    clone(successor) if successor else shutil.rmtree(cwd.parent)
    merge(cli, tmp_path / "backup.db")
    (row,) = cli.rows("projects")
    assert (row["path"], row["repository"]) == (str(cwd.parent), "github.com/acme/shop")


def test_a_backup_counts_copies_once_and_keeps_what_the_totals_lack(home, cli, tmp_path):
    logs = [home.claude_log(f"{name}.jsonl", reply("a", output=7)) for name in "ab"]
    logs.append(home.claude_log("torn.jsonl", '{"type":"assistant","message":{"usage":{'))
    (lack,) = cli.json("monthly")["incomplete"]
    backup = tmp_path / "backup.db"
    assert "Saved 1 request to" in cli.run("backup", backup).out
    for path in (*logs, home.store):
        path.unlink()
    for _ in range(2):
        merge(cli, backup)
        assert cli.json("monthly")["incomplete"] == [lack]
