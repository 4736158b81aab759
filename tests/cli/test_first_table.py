"""In a terminal, a table of recent days does not wait for old logs."""

import json
import os
from datetime import UTC, datetime

import pytest

from tests.support.kept import in_terminal
from tests.support.logs import reply

ANY_BACKLOG = "import tokenbook.ledger.deferral as d; d.WORTHWHILE_BYTES = 1"
RANGE = ("daily", "--since", "2026-03-01", "--no-color")
JANUARY = datetime(2026, 1, 5, tzinfo=UTC)
STORING = "Storing older logs"


def old_log(home, name, *rows):
    os.utime(home.claude_log(name, *rows), (JANUARY.timestamp(),) * 2)


@pytest.fixture(autouse=True)
def logs(home):
    home.claude_log("new.jsonl", reply("m1", output=111))
    for name in "ab":
        old_log(home, f"{name}.jsonl", reply(name, output=20, at=JANUARY))


def test_the_table_comes_once_and_first_and_the_rest_is_stored(home, cli):
    before, storing, after = in_terminal(*RANGE, before=ANY_BACKLOG).partition(STORING)

    assert storing and "111" in before and "111" not in after
    assert "tokenbook setup" in after
    for log in home.path.rglob("*.jsonl"):
        log.unlink()
    assert cli.totals("monthly")["output"] == 151


def test_it_is_shown_again_if_an_old_log_changes_it(home):
    old_log(home, "restored.jsonl", reply("m2", output=222))
    first, _, second = in_terminal(*RANGE, before=ANY_BACKLOG).partition("Older logs changed this table")

    assert "111" in first and "333" not in first
    assert "333" in second
    again = in_terminal(*RANGE, before=ANY_BACKLOG)
    assert "333" in again and "111" not in again


def test_an_empty_table_is_not_shown_early(home):
    os.utime(next(home.path.rglob("new.jsonl")), (JANUARY.timestamp(),) * 2)
    shown = in_terminal(*RANGE, before=ANY_BACKLOG)

    assert "111" in shown and "No usage" not in shown and "Older logs changed" not in shown


def test_a_session_that_only_an_old_log_holds_is_found(home):
    old_log(home, "restored.jsonl", reply("m2", output=222, session="other"))

    assert "222" in in_terminal("session", "other", *RANGE[1:], before=ANY_BACKLOG)


def test_json_waits_for_everything(home):
    old_log(home, "restored.jsonl", reply("m2", output=222))
    shown = in_terminal(*RANGE, "--json", before=ANY_BACKLOG)
    report, _ = json.JSONDecoder().raw_decode(shown[shown.index("{") :])

    assert report["totals"]["output"] == 333


def test_so_does_a_pipe(home, cli, monkeypatch):
    monkeypatch.setattr("tokenbook.ledger.deferral.WORTHWHILE_BYTES", 1)
    old_log(home, "restored.jsonl", reply("m2", output=222))

    assert "111" not in cli.run(*RANGE).out


def test_a_small_backlog_is_read_at_once():
    assert STORING not in in_terminal(*RANGE)
