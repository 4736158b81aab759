"""Where logs are looked for."""

import json
import os

import pytest

from tests.support.logs import codex_response, codex_session, pi_reply, pi_session, reply
from tokenbook.sources.names import repository_of

ROWS = {
    "claude": [reply("m1", output=5)],
    "codex": [codex_session(), codex_response("r1", output=5)],
    "pi": [pi_session(), pi_reply("e1", output=5)],
}


@pytest.mark.parametrize(
    ("source", "variable", "folder"),
    [
        ("claude", None, ".claude/projects/p/s/subagents/deep"),
        ("claude", None, ".config/claude/projects/p"),
        ("claude", "XDG_CONFIG_HOME", "other/claude/projects/p"),
        ("claude", "CLAUDE_CONFIG_DIR", "other/projects/p"),
        ("codex", None, ".codex/archived_sessions"),
        ("codex", "CODEX_HOME", "other/sessions/2026/03/10"),
        ("pi", None, ".omp/agent/sessions/p"),
        ("pi", "PI_CODING_AGENT_DIR", "other/sessions/p"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", "other"),
    ],
)
def test_each_usual_place(home, cli, source, variable, folder):
    home.log(f"{folder}/a.jsonl", *ROWS[source])
    assert cli.totals("monthly", env=variable and {variable: home.path / "other"})["output"] == 5


def test_a_variable_replaces_the_default_and_may_list_several_folders(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=1))
    home.log("one/projects/p/a.jsonl", reply("m2", output=20))
    home.log("two/projects/p/a.jsonl", reply("m3", output=300))

    assert cli.totals("monthly", env={"CLAUDE_CONFIG_DIR": "~/one, ~/two"})["output"] == 320


def test_the_folder_in_the_settings_of_pi(home, cli):
    home.write(".pi/agent/settings.json", json.dumps({"sessionDir": "~/talks"}))
    home.log("talks/a.jsonl", *ROWS["pi"])
    assert cli.totals("monthly")["output"] == 5


def test_linked_folders_are_followed_and_loops_end(home, cli):
    folder = home.claude_log("a.jsonl", reply("m1", output=1)).parent
    elsewhere = home.log("disk/logs/b.jsonl", reply("m2", output=20)).parent
    (folder / "linked").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(folder)
    (folder / "up").symlink_to(folder.parent)
    (folder / "self").symlink_to(folder / "self")
    (folder / "dangling.jsonl").symlink_to(home.path / "nowhere")
    os.mkfifo(folder / "pipe.jsonl")

    report = cli.json("monthly")
    assert (report["totals"]["output"], report["incomplete"]) == (21, [])


def test_a_path_that_is_not_unicode(home, cli):
    path = home.claude_log(os.fsdecode(b"caf\xe9.jsonl"), {**reply("m1", output=5), "sessionId": None})
    assert cli.totals("monthly")["output"] == 5
    path.unlink()
    assert cli.totals("monthly")["output"] == 5


@pytest.mark.parametrize(
    ("url", "repository"),
    [
        ("git@example.com:Team/Shop.git", "example.com/team/shop"),
        ("https://user:p@ss@example.com/team/shop/?token=secret", "example.com/team/shop"),
        ("ssh://git@example.com:22/team/shop.git", "example.com/team/shop"),
        ("/home/user/shop", ""),
        ("file:///home/user/shop", ""),
        ("C:\\code\\shop", ""),
    ],
)
def test_a_remote_has_one_name_and_no_credentials(url, repository):
    assert repository_of(url) == repository
