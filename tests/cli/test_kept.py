"""A period report that is printed again without being worked out."""

import shutil

import pytest

from tests.support.kept import Runs, in_terminal
from tests.support.logs import pi_reply, pi_session, reply
from tests.support.permissions import is_private


@pytest.fixture
def runs(home):
    home.claude_log("a.jsonl", reply("m1", output=5))
    return Runs()


def answers(home):
    return home.store.with_name("events.db-answers")


def test_the_second_run_prints_the_same_without_the_reminder(home, runs):
    first, second = runs.run("monthly"), runs.run("monthly")

    assert (first.was_kept, second.was_kept) == (False, True)
    assert "tokenbook setup" in first.err
    assert (second.out, second.err) == (first.out, "")


def test_only_period_reports_are_kept(runs):
    assert [runs.run("models").was_kept for _ in range(3)] == [False] * 3


def test_notes_and_the_exit_status_are_kept_too(home, runs):
    home.claude_log("b.jsonl", "not json", reply("m2", output=1))
    result = runs.settle("monthly", "--csv", "--strict")

    assert result.status == 1
    assert "1 record rejected" in result.err and "--strict was given" in result.err


def test_it_is_private_holds_no_variable_and_goes_with_a_prune(home, runs, cli):
    home.env(SOME_API_KEY="sk-secret")
    runs.settle("monthly")
    (file,) = answers(home).iterdir()

    assert is_private(answers(home)) and is_private(file)
    assert b"sk-secret" not in file.read_bytes()
    cli.run("prune", "--suppressed", "--apply")
    assert not answers(home).exists()


def test_a_damaged_file_is_ignored(home, runs):
    right = runs.settle("monthly", "--json").out
    (file,) = answers(home).iterdir()
    file.write_bytes(file.read_bytes().replace(b'"output": 5', b'"output": 6'))

    assert runs.run("monthly", "--json")[1:] == (right, "", False)


def test_a_lost_ledger_is_warned_of(home, runs):
    runs.settle("monthly")
    home.store.unlink()

    assert "The earlier ledger was gone" in runs.run("monthly").err
    assert "The earlier ledger was gone" in runs.settle("monthly").err


def test_a_folder_that_an_agents_settings_name_is_noticed(home, runs):
    home.log("elsewhere/s.jsonl", pi_session(), pi_reply("e1", output=30))
    settings = home.write(".pi/agent/settings.json", "{}")
    runs.settle("monthly", "--json")
    settings.write_text('{"sessionDir": "~/elsewhere"}')

    assert runs.output() == 35


def test_a_repository_that_moves_renames_its_project(home, runs):
    (work := home.path / "work" / "shop").mkdir(parents=True)
    home.claude_log("a.jsonl", reply("m1", output=5, cwd=str(work)))
    assert ",shop," in runs.settle("monthly", "--by", "project", "--csv", "--no-history").out
    (work.parent / ".git").mkdir()

    assert ",work," in runs.run("monthly", "--by", "project", "--csv", "--no-history").out


@pytest.mark.parametrize(
    "config", ["[store]\nenabled = false", '[store]\npath = "other.db"', '[sources]\nmodules = ["acme"]']
)
def test_nothing_is_kept_without_the_usual_ledger_or_with_a_third_partys_source(home, runs, config):
    source = "from tokenbook.sources.source import Source\nSOURCE = Source('acme', [], [], 'acme:read')"
    home.env(PYTHONPATH=home.write("lib/acme.py", source).parent)
    home.config(config)

    assert [runs.output() for _ in range(2)] == [5, 5]
    assert not list(home.path.rglob("*-answers"))


def test_nothing_is_kept_of_a_log_whose_times_might_hide_the_next_write(home, runs):
    path = home.claude_log("a.jsonl", reply("m1", output=5))
    for _ in range(3):
        runs.now = path.stat().st_ctime_ns + 1_000_000
        assert not runs.run("monthly").was_kept


def test_a_new_zone_file_is_noticed(home, runs):
    """Both zones go by the same names and offsets today. Only one had summer time in 2015."""
    home.claude_log("a.jsonl", reply("m1", output=5, at="2015-01-15T02:30:00.000Z"))
    home.env(TZ=f":{home.path / 'zone'}")
    shutil.copy("/usr/share/zoneinfo/America/Bahia", home.path / "zone")
    assert "2015-01-14" in runs.settle("daily", "--all").out
    shutil.copy("/usr/share/zoneinfo/America/Sao_Paulo", home.path / "zone")

    assert "2015-01-15" in runs.run("daily", "--all").out


def test_a_terminal_of_another_width_gets_its_own_table(runs):
    widths = [in_terminal("monthly", columns=columns).count("─") for columns in (99, 99, 99, 50)]

    assert widths[0] == widths[2] > widths[3]
