"""A closed statement through backups, restoring and damage. See test_statements.py for the amounts."""

import shutil

import pytest

from tests.billing.test_statements import EURO, JULY, JUNE, lines, use
from tests.support.store import sql


@pytest.fixture
def saved(home, cli, tmp_path):
    """A backup in which June is closed at 1.69. Its log stays."""
    home.config(EURO)
    use(home, "a")
    cli.run(*JUNE, "--close")
    cli.run("backup", tmp_path / "saved.db")
    return tmp_path / "saved.db"


def june(cli):
    report = cli.json(*JUNE)
    return report["state"], report["totals"]["amount"]


def test_a_backup_keeps_a_statement_that_the_ledger_has_lost(home, cli, saved):
    shutil.rmtree(home.store.parent)
    cli.run("collect")
    assert "holds 1 closed statement that" in cli.run("backup", saved, "--force", status=1).err
    cli.run("import", saved)
    cli.run("backup", saved, "--force")


def test_a_backup_lets_go_of_a_statement_that_was_reopened(home, cli, saved):
    cli.run(*JUNE, "--reopen")
    cli.run("backup", saved, "--force")
    assert sql(saved, "SELECT * FROM statements") == []


def test_an_import_says_that_it_closes_a_month_and_undoing_opens_it(home, cli, saved):
    shutil.rmtree(home.store.parent)
    use(home, "late", 200_000)
    assert "Would add 0 requests and 1 closed statement" in cli.run("import", saved, "--dry-run").out
    assert june(cli) == ("open", "5.06")
    assert [cli.rows("import", saved)[0]["statements"] for _ in range(2)] == [1, 0]
    assert (june(cli), lines(cli, *JULY)) == (("closed", "1.69"), [("2026-06", "3.38")])
    saved.unlink()
    assert "and 1 closed statement" in cli.run("import", "--undo", saved).out
    assert (june(cli), lines(cli, *JULY)) == (("open", "5.06"), [])


def test_a_month_that_was_closed_anew_stays_so(home, cli, saved):
    cli.run(*JUNE, "--reopen")
    use(home, "late", 200_000)
    cli.run(*JUNE, "--close")
    assert "another statement of acme for 2026-06" in " ".join(cli.run("import", saved).out.split())
    cli.run("import", "--undo", saved)
    assert june(cli) == ("closed", "5.06")


def test_a_damaged_statement_is_a_fault_that_a_backup_mends(home, cli, saved):
    """SQLite does not notice zeros in the last page of a long value."""
    sql(home.store, "UPDATE statements SET body = substr(body, 1, 200) || char(0, 0, 0)")
    (fault,) = cli.json("doctor", "--repair", status=1)["faults"]
    assert "acme's statement for 2026-06" in fault["problem"]
    cli.run("backup", saved, "--force", status=1)
    cli.run("import", saved)
    assert june(cli) == ("closed", "1.69")
    assert cli.json("doctor")["ok"]


def test_a_ledger_that_replaces_a_lost_one_closes_nothing_unawares(home, cli, saved):
    shutil.rmtree(home.store.parent)
    assert "the earlier ledger is gone" in cli.run(*JUNE).err
    assert "the earlier ledger is gone" in cli.run(*JUNE, "--close", status=1).err
    cli.run("doctor", "--repair")
    cli.run(*JUNE, "--close")


def test_a_bundle_that_brings_history_back_does_not_hide_that_statements_are_lost(home, cli, saved, tmp_path):
    cli.run("machine", "export", bundle := tmp_path / "bundle")
    cli.run("backup", backup := tmp_path / "whole.db")
    shutil.rmtree(home.store.parent)
    shutil.rmtree(home.path / ".claude")
    cli.run("import", bundle)
    assert "holds no closed statements" in cli.run("statement").err
    cli.run("import", backup)
    assert "holds no closed statements" not in cli.run("statement").err
