"""The work that one new line causes grows with the number of copies, not with its square."""

import sys

import pytest

from tests.support.logs import prompt, reply, tool_result


def session(name):
    for number in range(40):
        yield prompt(f"p{number}", session=name)
        yield reply(f"m{number}", output=1, tools=[(f"c{number}", "Bash")], session=name)
        yield tool_result(f"c{number}", session=name)


def calls_made(work):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("forked", [False, True], ids=["copies", "forks"])
def test_a_line_appended_to_one_of_many(home, cli, forked):
    work = []
    for copies in (20, 80):
        home.env(TOKENBOOK_STORE_PATH=home.path / f"{copies}.db")
        logs = [home.claude_log(f"{n}.jsonl", *session(f"s{n * forked}")) for n in range(copies)]
        cli.run("collect")
        home.append(logs[0], reply("new", output=500, at="2026-03-11T00:00:00.000Z", session="s0"))
        work.append(calls_made(lambda: cli.run("collect")))

        assert cli.totals("monthly")["output"] == 540
    assert work[1] < 5 * work[0]
