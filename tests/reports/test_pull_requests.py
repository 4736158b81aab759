"""Which requests count for which pull request."""

from random import Random

import pytest

from tests.support.logs import reply


def at(minute):
    return f"2026-03-10T12:{minute:02}:00.000Z"


def pr_link(number, time):
    url = f"https://github.com/acme/shop/pull/{number}"
    return {
        "type": "pr-link",
        "prNumber": number,
        "prUrl": url,
        "prRepository": "acme/shop",
        "timestamp": time,
    }


def work(minute, output, branch, **where):
    return reply(f"msg_{minute:020}1", output=output, at=at(minute), branch=branch, **where)


def by_pr(cli, *words):
    return {row["pr"]: row["output"] for row in cli.rows("monthly", "--by", "pr", *words)}


STORY = [
    work(1, 1, "main"),
    work(2, 2, "cart"),
    pr_link(7, at(3)),
    work(4, 4, "cart"),  # A fix after the link.
    work(5, 8, "main"),
    work(7, 16, "tax"),
    pr_link(17, at(8)),
    work(9, 32, "cart"),  # Back to the first.
    pr_link(7, at(10)),  # Claude Code repeats its links.
    work(11, 64, "main"),
]
EXPECTED = {"acme/shop#7": 1 + 2 + 4 + 32, "acme/shop#17": 8 + 16 + 64}


@pytest.mark.parametrize("seed", range(6))
def test_the_split_is_the_same_however_the_log_was_read(home, cli, seed):
    log, random = home.claude_log("session-1.jsonl"), Random(seed)
    for line in STORY:
        home.append(log, line)
        if random.random() < seed / 5:
            cli.run("collect")
    assert by_pr(cli) == EXPECTED
    assert by_pr(cli, "--no-history") == EXPECTED
    log.unlink()
    assert by_pr(cli) == EXPECTED


def test_subagents_count_with_their_session_and_other_sessions_for_none(home, cli):
    home.claude_log("other.jsonl", work(20, 1000, "cart", session="other"))
    helper = work(6, 128, "main", agent="a1", tools=[("toolu_1", "Grep")])
    helpers = home.claude_log("session-1/subagents/agent-a1.jsonl", helper)
    log = home.claude_log("session-1.jsonl", *STORY[:2])
    assert by_pr(cli) == {"": 1131}

    home.append(log, *STORY[2:])
    assert by_pr(cli) == {"": 1000, "acme/shop#7": 39, "acme/shop#17": 88 + 128}
    assert [row["tool"] for row in cli.rows("tools", "--pr", "17")] == ["Grep"]

    home.append(helpers, work(12, 256, "cart", agent="a1"))
    expected = {"": 1000, "acme/shop#7": 39 + 256, "acme/shop#17": 88 + 128}
    assert by_pr(cli) == expected
    log.unlink()
    helpers.unlink()
    assert by_pr(cli) == expected


def test_a_broken_line_is_counted_once_when_a_link_has_the_log_read_again(home, cli):
    log = home.claude_log("session-1.jsonl", STORY[0], "{broken")
    before = cli.json("monthly")["incomplete"]
    home.append(log, pr_link(7, at(3)))
    assert cli.json("monthly")["incomplete"] == before != []


@pytest.mark.parametrize("typed", ["7", "#7", "Acme/Shop#7"])
def test_the_filter_takes_a_number_or_a_whole_name(home, cli, typed):
    home.claude_log("session-1.jsonl", *STORY)
    assert by_pr(cli, "--pr", typed) == {"acme/shop#7": 39}
    assert {row["pr"] for row in cli.rows("events", "--pr", typed)} == {"acme/shop#7"}


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"prRepository": None, "prUrl": "https://me:secret@git.example.com/a/b/pull/7"}, "a/b#7"),
        ({"prRepository": None, "prUrl": "https://git.example.com/a/b/c/-/merge_requests/7"}, "a/b/c#7"),
        ({"prRepository": "me:secret@host/a"}, "#7"),
        ({"prNumber": "seven"}, ""),
    ],
)
def test_only_a_repository_and_a_number_are_kept(home, cli, changes, name):
    home.claude_log("session-1.jsonl", STORY[0], pr_link(7, at(3)) | changes)
    assert by_pr(cli) == {name: 1}
