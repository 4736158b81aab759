"""The one line that says that nothing collects on a schedule."""

import os

import pytest

from tests.support.logs import reply
from tokenbook import report

HINT = "tokenbook setup"


@pytest.fixture(autouse=True)
def log(home):
    home.claude_log("a.jsonl", reply("m1", output=1))


def test_the_first_report_says_it_once_and_doctor_each_time(cli):
    report("monthly")
    assert HINT not in cli.run("monthly", "--demo").err
    assert HINT not in cli.run("monthly", env={"TOKENBOOK_STORE": 0}).err

    first = cli.run("monthly")
    assert HINT in first.err and HINT not in first.out
    assert cli.run("monthly").err == ""
    assert HINT in " ".join(cli.json("doctor")["advice"])


def test_a_collect_by_hand_is_no_schedule_and_one_without_a_terminal_is(cli):
    ours, terminal = os.openpty()
    with open(ours), open(terminal), cli.start("collect", stdin=terminal) as process:
        assert process.wait() == 0
    assert HINT in " ".join(cli.json("doctor")["advice"])

    cli.process("collect", "--source", "claude")
    assert HINT not in cli.run("monthly").err + " ".join(cli.json("doctor")["advice"])
