"""What a log lacks is said for as long as its usage is reported, and doctor says where."""

import json
import os

import pytest

from tests.support.logs import reply

LACK = ["claude: 1 record rejected: broken JSON"]


def lines(*rows):
    return "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)


def flaws(cli):
    (claude,) = cli.rows("doctor", "--source", "claude")
    return {flaw["reason"]: (flaw["path"], flaw["line"], flaw["records"]) for flaw in claude["flaws"]}


@pytest.mark.parametrize("before", [0, 3, 2000])
def test_doctor_names_the_file_and_the_first_line(home, cli, before):
    good = [reply(f"m{n}", input=1, output=1) for n in range(before)]
    undated = {**reply("undated", input=1, output=1), "timestamp": None}
    log = home.write(".claude/projects/p/a.jsonl", lines(*good, "", undated, *good))
    assert flaws(cli) == {"no valid time": (str(log), before + 2, 1)}

    with log.open("a") as file:
        file.write(lines(reply("later", output=1), "{torn", undated))

    assert flaws(cli) == {
        "no valid time": (str(log), before + 2, 2),
        "broken JSON": (str(log), 2 * before + 4, 1),
    }
    assert f"a.jsonl:{2 * before + 4}\n" in cli.run("doctor").out


def test_a_rejection_outlasts_its_log_and_counts_once_after_a_move(home, cli):
    log = home.write(".claude/projects/p/a.jsonl", lines(reply("m1", output=1), "{torn"))
    cli.run("collect")
    moved = log.rename(log.parent.parent / log.name)
    assert cli.json("monthly")["incomplete"] == LACK

    moved.unlink()
    cli.run("prune", "--suppressed", "--apply")
    assert cli.json("monthly")["incomplete"] == LACK
    assert cli.json("monthly", "--no-history")["incomplete"] == []


def test_a_gone_log_of_nothing_but_rejections_is_pruned_by_its_date(home, cli):
    log = home.write(".claude/projects/p/a.jsonl", lines("{torn"))
    os.utime(log, (1_773_144_000, 1_773_144_000))  # 2026-03-10.
    cli.run("collect")
    log.unlink()
    cli.run("prune", "--suppressed", "--departed-before", "2026-03-10", "--apply")
    assert cli.json("monthly")["incomplete"] == LACK
    cli.run("prune", "--departed-before", "2026-03-11", "--apply")
    assert cli.json("monthly")["incomplete"] == []
