"""What `tokenbook import` adds travels, and so do its changes. So do backups and bundles come back."""

from pathlib import Path

import pytest

from tests.capture.helpers import record
from tests.exports.story import CLAUDE_TOTAL, claude_logs
from tests.support.logs import reply
from tests.team.fleet import over_databases, over_routes
from tokenbook import Recorder

SAMPLES = Path(__file__).parents[1] / "exports" / "samples"
REPORT, EXPORT = SAMPLES / "ccusage-17-projects-tokyo.json", SAMPLES / "cursor" / "usage-events-kind.csv"


def bundle_of(machine, folder, name="b"):
    machine.run("machine", "export", path := folder / f"{machine.name}-{name}", "--name", machine.name)
    return path


@over_routes
def test_imports_shrink_go_and_come_back_everywhere(machine, route):
    ana = machine("ana")
    for words, kept, total in [
        ([REPORT, EXPORT], "", CLAUDE_TOTAL + 18_900),
        ([REPORT], "de", CLAUDE_TOTAL + 18_900),
        (["--undo", REPORT, EXPORT], "", 499_500),
        ([REPORT, EXPORT], "", CLAUDE_TOTAL + 18_900),
    ]:
        ana.run("import", *words)
        claude_logs(ana, kept)
        route.send(ana)
        assert route.totals()["total"] == ana.totals()["total"] == total


@over_routes
def test_the_same_files_on_two_machines_count_once_and_the_one_with_logs_is_right(machine, route):
    desk, laptop = machine("desk"), machine("laptop")
    claude_logs(desk, "de")
    desk.run("import", REPORT, EXPORT)
    laptop.run("import", REPORT, EXPORT)
    route.send(desk, laptop)

    assert route.totals()["total"] == CLAUDE_TOTAL + 18_900


def test_another_machines_logs_win_for_as_long_as_they_are_here(machine, cli, tmp_path):
    claude_logs(old := machine("old"), "cde")
    cli.run("import", REPORT)
    bundle = bundle_of(old, tmp_path)
    assert "Would add" in cli.run("import", bundle, "--dry-run").out
    assert len(cli.rows("monthly", "--by", "machine", "-s", "2026-04")) == 1
    for words, sessions in [([bundle], {"c", "d", "e"}), (["--undo", bundle], set())]:
        cli.run("import", *words)
        assert cli.totals("monthly")["total"] == CLAUDE_TOTAL
        assert {row["session"] for row in cli.rows("session", "--all")} & set("abcde") == sessions


def test_another_machines_own_work_does_not_cover_a_report_that_fits_this_ones_logs(
    machine, cli, home, tmp_path
):
    claude_logs(home, "e")
    times = ("2026-04-01T09:00:00Z", "2026-04-02T02:00:00Z")
    (other := machine("other")).claude_log("a.jsonl", *(reply(at, input=7, at=at) for at in times))
    cli.run("import", REPORT, bundle_of(other, tmp_path))

    assert cli.totals("monthly")["total"] == CLAUDE_TOTAL + 14


def test_undoing_on_another_machine_leaves_this_ones_import(machine, cli, tmp_path):
    other = machine("other")
    other.run("import", REPORT, EXPORT)
    other.run("import", "--undo", REPORT, EXPORT)
    cli.run("import", REPORT, EXPORT)
    cli.run("machine", "import", bundle_of(other, tmp_path))

    assert cli.totals("monthly")["total"] == CLAUDE_TOTAL + 18_900


def test_one_of_several_bundles_cannot_be_undone(machine, cli, tmp_path):
    other = machine("other")
    bundles = [bundle_of(other, tmp_path, name) for name in "ab"]
    cli.run("import", *bundles)

    assert "machine remove other" in cli.run("import", "--undo", bundles[0], status=1).err


@pytest.mark.parametrize("kind", ["backup", "bundle"])
def test_restoring_keeps_what_is_newer_and_can_be_undone(machine, tmp_path, kind):
    ana, saved = machine("ana"), tmp_path / "saved"
    log = ana.claude_log("old.jsonl", reply("old", output=1))
    ana.run("import", EXPORT)
    ana.run(*(["backup"] if kind == "backup" else ["machine", "export"]), saved)
    log.unlink()
    ana.lose_ledger()
    log = ana.claude_log("new.jsonl", reply("new", output=20))
    ana.run("collect")
    log.unlink()

    for words, said, total in [
        (["--dry-run"], "Would add 3 requests", 20),
        ([], "Added 3 requests", 18_921),
        ([], "Added 0 requests", 18_921),
        (["--undo", "--dry-run"], "Would take out 3 requests", 18_921),
        (["--undo"], "Took out 3 requests", 20),
        ([], "Added 3 requests", 18_921),
    ]:
        assert said in ana.run("import", saved, *words).out
        assert ana.totals()["total"] == total


def test_a_restored_report_still_yields_to_logs_and_calls_come_back(machine, cli, home, tmp_path):
    with Recorder(timeout=30) as recorder:
        record(recorder, {"output": 5})
    cli.run("import", REPORT)
    cli.run("backup", saved := tmp_path / "saved")
    new = machine("new")
    assert "and 1 captured call" in new.run("import", saved).out
    claude_logs(new, "de")

    assert new.totals()["total"] == CLAUDE_TOTAL + 5
    new.run("import", "--undo", REPORT)
    assert new.totals()["total"] == 499_505


@pytest.mark.parametrize("command", [["backup"], ["machine", "export"]])
def test_a_file_that_is_cut_short_changes_nothing(machine, cli, tmp_path, command):
    claude_logs(ana := machine("ana"))
    ana.run("collect")
    ana.run(*command, saved := tmp_path / "saved")
    saved.write_bytes(saved.read_bytes()[: saved.stat().st_size * 2 // 3])

    assert str(saved) in cli.run("import", REPORT, saved, status=1).err
    assert (cli.totals("monthly")["total"], cli.rows("import", "--list")) == (0, [])


@over_databases
def test_a_bill_against_a_teams_database(machine, route):
    for name in ("ana", "bo"):
        (one := machine(name)).claude_log("a.jsonl", reply(name, input=100))
        route.send(one)
    totals = route.json("reconcile", SAMPLES / "anthropic-usage.csv")["totals"]

    assert (totals["billed_total"], totals["total"]) == (2_381_250, 200)
