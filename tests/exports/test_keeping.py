"""Imported files through damage, backups and prune."""

import shutil
from datetime import date

import pytest

from tests.exports.story import CLAUDE_TOTAL, CODEX_TOTAL, claude_logs, write_logs
from tests.exports.test_ccusage import REPORTS, SAMPLES, saved, total
from tests.ledger.test_repair import root_pages, spoil
from tests.support.logs import reply
from tests.support.store import sql

EXPORT = SAMPLES / "cursor" / "usage-events-kind.csv"  # 18,900 tokens.
SPOILED = "UPDATE self SET value = 'AAAA' WHERE name GLOB 'import content *'"
UNLISTED = "UPDATE self SET value = '{' WHERE name GLOB 'import entry *'"
LOST = "DELETE FROM self WHERE name GLOB 'import content *'"


@pytest.fixture
def report(home, cli):
    cli.run("import", file := saved(home, "march.json", {date(2026, 3, 1): 300, date(2026, 3, 2): 4000}))
    return file


@pytest.mark.parametrize("damage", [SPOILED, LOST, "DELETE FROM self", UNLISTED])
def test_usage_outlives_the_ledgers_copy_of_its_file(home, cli, report, damage):
    sql(home.store, damage)
    home.claude_log("a.jsonl", reply("a", output=1, at="2026-02-01T12:00:00Z"))
    cli.run("import", later := saved(home, "may.json", {date(2026, 5, 1): 20}))
    assert total(cli) == 4321
    cli.run("import", "--undo", later)
    assert total(cli) == 4301
    cli.run("import", report)
    assert (total(cli), cli.json("doctor")["ok"]) == (4301, True)


@pytest.mark.parametrize("damage", [SPOILED, LOST])
def test_doctor_names_a_damaged_import_and_it_can_be_undone(home, cli, report, damage):
    sql(home.store, damage)
    (fault,) = cli.json("doctor", status=1)["faults"]
    assert "march.json is damaged" in fault["problem"]
    cli.run("import", "--undo", fault["remedy"].split()[-1])
    assert (total(cli), cli.json("doctor")["ok"]) == (0, True)


def test_a_repair_makes_imported_records_anew(home, cli, report):
    cli.run("import", EXPORT)
    page = next(page for page, name in root_pages(home.store).items() if name == "contents")
    spoil(home.store, home.store.read_bytes(), page)
    cli.run("doctor", "--repair")
    assert (total(cli), len(cli.run("events").out.splitlines())) == (4300 + 18_900, 4)


def test_a_dry_run_counts_a_report_once_beside_the_backup_that_holds_it(home, cli, report, tmp_path):
    cli.run("backup", backup := tmp_path / "saved.db")
    shutil.rmtree(home.store.parent)
    tried = cli.rows("import", backup, report, "--dry-run")
    assert [(row["events"], row["tokens"]) for row in tried] == [(2, None), (None, 0)]
    assert cli.rows("import", backup, report) == tried


def test_a_dry_run_does_not_take_this_machines_bundle_for_a_namesakes(home, cli, report, tmp_path):
    cli.run("machine", "export", bundle := tmp_path / "bundle")
    shutil.rmtree(home.store.parent)
    assert cli.rows("import", bundle, "--dry-run") == cli.rows("import", bundle)


def test_forgetting_an_account_does_not_claim_to_delete_imports(cli, report):
    assert cli.rows("prune", "--forget-account", "default", "--apply") == []
    assert total(cli) == 4300


def lose_all_but_a_bundle(home, cli, bundle, env=None):
    cli.run("machine", "export", bundle, env=env)
    for folder in (home.store.parent, home.path / ".claude"):
        shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.parametrize("name", ["17-projects-tokyo", "20-daily-pacific"])
@pytest.mark.parametrize("command", [["import"], ["machine", "import"]])
@pytest.mark.parametrize("back_before", ["", "ab"])
def test_logs_win_over_a_report_that_came_back_in_a_bundle(home, cli, tmp_path, name, command, back_before):
    claude_logs(home, "de")
    cli.run("import", REPORTS[name])
    whole = CLAUDE_TOTAL + CODEX_TOTAL * name.startswith("20")
    lose_all_but_a_bundle(home, cli, bundle := tmp_path / "bundle")

    claude_logs(home, back_before)
    cli.run(*command, bundle)
    assert total(cli) == whole
    lose_all_but_a_bundle(home, cli, second := tmp_path / "second")
    cli.run(*command, second)
    write_logs(home)
    assert (total(cli), cli.totals("monthly")["events"]) == (CLAUDE_TOTAL + CODEX_TOTAL, 6)


def test_a_report_comes_and_goes_with_its_bundle_and_can_be_undone_alone(home, cli, report, tmp_path):
    lose_all_but_a_bundle(home, cli, bundle := tmp_path / "bundle")
    for words, expected in [
        ([bundle], 4300),
        (["--undo", bundle], 0),
        ([bundle], 4300),
        (["--undo", report], 0),
        ([bundle], 0),
        ([report], 4300),
        (["--undo", bundle], 4300),
    ]:
        cli.run("import", *words)
        assert total(cli) == expected, words


@pytest.mark.parametrize("order", [1, -1])
def test_a_report_that_was_undone_stays_so_whichever_bundle_comes_first(home, cli, report, tmp_path, order):
    cli.run("import", report, "--source", "pi")
    cli.run("machine", "export", older := tmp_path / "older")
    cli.run("import", "--undo", report)
    lose_all_but_a_bundle(home, cli, newer := tmp_path / "newer")
    for bundle in [older, newer][::order]:
        cli.run("machine", "import", bundle)
    assert (total(cli), cli.rows("import", "--list")) == (0, [])


def test_a_bundle_holds_no_lines_of_an_account_that_it_leaves_out(home, cli, tmp_path):
    claude_logs(home, "e")
    cli.run("import", REPORTS["20-daily-pacific"])
    (work := home.path / ".claude-work" / "projects").mkdir(parents=True)
    lose_all_but_a_bundle(home, cli, bundle := tmp_path / "bundle", {"CLAUDE_CONFIG_DIR": work.parent})
    cli.run("import", bundle)
    assert total(cli) == CODEX_TOTAL


def test_the_list_shows_dates_and_a_file_that_is_gone_is_undone_by_its_name(cli, report):
    assert "2026-03-01 to 2026-03-02" in cli.run("import", "--list", env={"COLUMNS": 80}).out
    report.unlink()
    cli.run("import", "--undo", "march.json")
    assert total(cli) == 0


def test_advice_does_not_approve_of_sums_that_it_cannot_judge(home, cli, report):
    out = cli.run("advise", "--all").out
    assert "100.0% of the tokens cannot be judged" in out
    assert "worth changing" not in out
    home.claude_log("a.jsonl", reply("a", input=4000, output=300, at="2026-05-01T12:00:00Z"))
    assert "50.0% of the tokens cannot be judged" in cli.run("advise", "--all").out
