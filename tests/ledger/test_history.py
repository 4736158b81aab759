"""Which stored files a report counts, and what it says about them."""

import json
import shutil

import pytest

from tests.support.logs import codex_response, codex_session, codex_turn, prompt, reply, tool_result
from tests.support.permissions import mode
from tests.support.records import stored
from tests.support.store import contents

EVERYTHING = ("prune", "--suppressed", "--departed-before", "2100-01-01")


def note(events, files, suppressed):
    return (
        f"History: included {events} events from {files} departed files "
        f"({suppressed} suppressed as moved or duplicated)\n"
    )


def monthly(cli, *words, **options):
    result = cli.run("monthly", "--json", *words, **options)
    return json.loads(result.out)["totals"]["output"], result.err


@pytest.fixture
def log(home, cli):
    """Stored, with 1 + 20 output tokens."""
    path = home.claude_log("a.jsonl", reply("m1", input=5, output=1), reply("m2", input=5, output=20))
    assert monthly(cli)[0] == 21
    return path


def test_a_deleted_log_counts_and_is_announced_when_asked_for(cli, log):
    log.unlink()
    assert monthly(cli) == (21, "")
    assert monthly(cli, "--history") == (21, note(2, 1, 0))
    assert cli.totals("monthly", "--no-history")["output"] == 0


def test_history_that_adds_nothing_is_announced_only_when_asked_for(cli, log):
    assert monthly(cli, "--history") == (21, note(0, 0, 0))
    log.rename(log.with_name("moved.jsonl"))
    assert monthly(cli) == (21, "")
    assert monthly(cli, "--history") == (21, note(0, 0, 1))


def test_history_outside_the_range_is_not_announced(home, cli, log):
    home.claude_log("b.jsonl", reply("m3", input=5, output=300, at="2026-05-01T00:00:00Z"))
    log.unlink()
    assert monthly(cli, "--since", "2026-04-01", "--history") == (300, note(0, 0, 0))


def test_a_partly_copied_file_adds_only_its_own_events(home, cli, log):
    home.claude_log("b.jsonl", reply("m1", input=5, output=1), reply("m3", input=5, output=300))
    log.unlink()
    assert monthly(cli, "--history") == (321, note(1, 1, 0))


def test_of_two_departed_twins_one_is_suppressed(cli, log):
    twin = shutil.copy(log, log.with_name("twin.jsonl"))
    monthly(cli)
    log.unlink()
    twin.unlink()
    assert monthly(cli, "--history") == (21, note(2, 1, 1))


def test_a_file_that_exists_outside_this_run_is_neither_replayed_nor_pruned(home, cli, log):
    home.log("other/projects/p/b.jsonl", reply("m3", input=5, output=300))
    other = {"CLAUDE_CONFIG_DIR": home.path / "other"}
    output, said = monthly(cli, env=other)
    assert (output, said.partition(":")[0]) == (300, "Left out, because of CLAUDE_CONFIG_DIR")
    assert cli.rows(*EVERYTHING, "--source", "claude", "--apply", env=other) == []
    assert monthly(cli) == (321, "")


def test_a_missing_root_keeps_its_usage_and_is_not_pruned(home, cli, log):
    (home.path / ".claude").rename(home.path / "unplugged")
    assert cli.rows(*EVERYTHING, "--apply") == []
    assert monthly(cli, "--history") == (21, note(2, 1, 0))


def test_a_folder_that_cannot_be_searched_keeps_its_usage_and_is_not_pruned(cli, log):
    with mode(log.parent, 0):
        assert cli.rows(*EVERYTHING, "--source", "claude", "--apply") == []
        report = cli.json("monthly")
    assert report["totals"]["output"] == 21
    assert report["incomplete"] == [f"claude: cannot read {log.parent}: Permission denied"]


def test_a_log_that_can_no_longer_be_read_keeps_its_usage_and_is_not_pruned(cli, log):
    with mode(log, 0):
        assert cli.rows(*EVERYTHING, "--apply") == []
        report = cli.json("monthly")
    assert report["totals"]["output"] == 21
    assert report["incomplete"] == [f"claude: cannot read {log}: Permission denied"]


def test_a_failed_source_keeps_its_usage_and_is_not_pruned(home, cli):
    home.config('[sources]\nmodules = ["flaky"]')
    home.write(
        "plugins/flaky.py",
        "import os\nfrom tokenbook.sources.source import Source\n"
        "roots = [lambda: [os.environ['FLAKY']]]\n"
        "SOURCE = Source('flaky', roots, ['*.jsonl'], 'tokenbook.sources.agents.claude:read')",
    )
    home.env(PYTHONPATH=home.path / "plugins")
    path = home.log("flaky/a.jsonl", reply("m1", input=5, output=7))
    cli.process("collect", env={"FLAKY": path.parent})
    path.unlink()
    assert "Deleted 0 files" in cli.process(*EVERYTHING, "--source", "flaky", "--apply").out
    report = json.loads(cli.process("monthly", "--json").out)
    assert report["totals"]["output"] == 7
    assert report["incomplete"] == ["flaky: the search for logs failed: KeyError('FLAKY')"]


def test_tool_calls_and_messages_follow_their_file(home, cli):
    rows = (
        prompt("p1"),
        reply("m1", input=5, output=1, tools=[("c1", "Bash")]),
        tool_result("c1", failed=True),
    )
    log = home.claude_log("a.jsonl", *rows)
    cli.run("collect")
    log.rename(log.with_name("moved.jsonl"))
    cli.run("collect")
    log.with_name("moved.jsonl").unlink()
    kept = stored(home)
    assert (kept.calls, kept.messages) == ([("Bash", True)], [("assistant", 5), ("user", 7)])
    assert [row["calls"] for row in cli.rows("tools")] == [1]
    assert cli.rows("tools", "--no-history") == []
    cli.run(*EVERYTHING, "--apply")
    kept = stored(home)
    assert (kept.calls, kept.messages, cli.rows("tools")) == ([], [], [])


def test_reading_history_never_writes(home, cli, log):
    home.claude_log("b.jsonl", reply("m1", input=5, output=1))
    cli.run("collect")
    log.unlink()
    before = contents(home.store.parent)
    for words in (["monthly", "--history"], ["monthly", "--no-history"], ["events"], EVERYTHING):
        cli.run(*words)
    cli.run("monthly", env={"CLAUDE_CONFIG_DIR": home.path / "nowhere"})
    assert contents(home.store.parent) == before


def test_a_custom_directory_gets_history_only_when_asked_for(home, cli, log):
    codex = home.codex_log("r.jsonl", codex_session(), codex_turn(), codex_response("r1", output=4000))
    cli.run("collect")
    log.unlink()
    codex.unlink()
    custom = "--claude-dir", home.log("elsewhere/b.jsonl", reply("m3", input=5, output=300)).parent
    assert monthly(cli, *custom) == (4300, "")
    (custom[1] / "b.jsonl").unlink()
    assert monthly(cli, *custom) == (4000, "")
    assert monthly(cli, *custom, "--history") == (4300, note(2, 2, 0))


def test_a_file_seen_only_in_a_custom_directory_is_no_default_history(home, cli, log):
    theirs = home.log("elsewhere/b.jsonl", reply("m3", input=5, output=300))
    cli.run("collect", "--claude-dir", theirs.parent)
    theirs.unlink()
    assert monthly(cli) == (21, "")
    assert monthly(cli, "--history") == (21, note(0, 0, 0))
    assert monthly(cli, "--claude-dir", theirs.parent, "--history")[0] == 300


@pytest.mark.parametrize(("default_run", "kept"), [(False, 0), (True, 300)])
def test_a_custom_file_becomes_history_once_a_default_run_has_found_it(home, cli, default_run, kept):
    log = home.claude_log("b.jsonl", reply("m3", input=5, output=300))
    cli.run("monthly", "--claude-dir", log.parent)
    if default_run:
        cli.run("monthly")
        cli.run("monthly", "--claude-dir", log.parent)
    log.unlink()
    assert monthly(cli)[0] == kept
