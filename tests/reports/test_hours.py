"""Usage by the hour, and a report that follows the logs."""

import os
import pty
import select
import signal

import pytest

from tests.support.clock import on_the_day
from tests.support.logs import ago, reply


def hours(cli, *words):
    return {row["period"]: row["output"] for row in cli.rows("hourly", *words)}


def log(home, *times):
    home.claude_log("a.jsonl", *(reply(at, output=10**n, at=f"2026-{at}:00Z") for n, at in enumerate(times)))


def test_it_shows_today_by_the_local_clock(home, cli, set_clock):
    set_clock("12:00")
    log(home, "03-09T18:29", "03-10T09:29", "03-10T09:30", "03-10T10:29")
    assert hours(cli, "-z", "Asia/Kolkata") == {"2026-03-10T14:00+05:30": 10, "2026-03-10T15:00+05:30": 1100}


@pytest.mark.parametrize(
    ("zone", "times", "expected"),
    [
        ("Europe/Berlin", ["10-25T00:30", "10-25T01:30"], ["10-25T02:00+02:00", "10-25T02:00+01:00"]),
        ("Europe/Berlin", ["03-29T00:30", "03-29T01:30"], ["03-29T01:00+01:00", "03-29T03:00+02:00"]),
        ("Australia/Lord_Howe", ["04-04T14:50", "04-04T15:10"], ["04-05T01:00+11:00", "04-05T01:30+10:30"]),
    ],
)
def test_a_change_of_the_clocks_keeps_its_hours_apart(home, cli, zone, times, expected):
    log(home, *times)
    assert list(hours(cli, "--all", "-z", zone).items()) == [
        (f"2026-{at}", 10**n) for n, at in enumerate(expected)
    ]


def test_trends_has_the_week_by_hour(home, cli, set_clock):
    set_clock("12:00", 20)
    home.claude_log("a.jsonl", *(reply(f"m{day}", output=5, at=on_the_day("23:30", day)) for day in (3, 10)))
    week = cli.json("trends", "--metric", "tokens", "-z", "Europe/Berlin")["week"]
    assert (week[2][0], sum(map(sum, week))) == (10, 10)  # Late on Tuesday in UTC.
    assert "Wed ██· " in cli.run("trends", "-z", "Europe/Berlin").out


def test_watch_draws_again_in_place_when_a_log_grows(home, cli):
    path = home.claude_log("a.jsonl", reply("a", output=111, at=ago(seconds=0)))
    screen, terminal = pty.openpty()

    def until(text):
        seen = b""
        while text not in seen:
            assert select.select([screen], [], [], 20)[0], seen
            seen += os.read(screen, 4096)
        return seen

    with cli.start("daily", "--watch", stdout=terminal, env={"COLUMNS": 120}) as process:
        until(b"111")
        home.append(path, reply("b", output=222, at=ago(seconds=0)))
        assert b"\x1b[H" in until(b"333")
        home.log(".claude/projects/new/b.jsonl", reply("c", output=444, at=ago(seconds=0)))
        until(b"777")
        process.send_signal(signal.SIGINT)
        until(b"\x1b[?1049l")
        assert process.wait() == 130
    os.close(screen)
    os.close(terminal)
