"""`tokenbook run`, with scripts that stand in for the agents.

`runs` has what Claude Code 2.1.358 and Codex 0.177.4 printed and logged, less long text, against the rig's
provider, and each run's bill.
"""

import io
import json
import os
import pty
import signal
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from tests.capture.helpers import on_both
from tests.support.cli import python_program


@pytest.fixture
def agent(tmp_path):
    def make(name, script):
        start = "import json, os, signal, sys, time; sys.stdout.reconfigure(newline='')"
        return str(python_program(tmp_path / name, f"{start}\n{script}"))

    return make


@pytest.fixture
def prints(recorder, agent):
    """Runs an agent that prints this text."""

    def run(name, text, *words, **options):
        output = io.BytesIO()
        assert (
            recorder.run([agent(name, f"sys.stdout.write({text!r})"), *words], stdout=output, **options) == 0
        )
        assert output.getvalue().decode() == text

    return run


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def recorded_runs(name):
    return json.loads((Path(__file__).parent / "runs" / f"{name}.json").read_text(encoding="utf-8"))


def append_logs(run, folder):
    for name, rows in run["appended"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("a") as log:
            log.write(lines(*rows))
        os.utime(folder / name, ns=(run["started_ns"], run["started_ns"]))


@pytest.fixture
def replay(prints, stored, monkeypatch):
    """Repeats a recorded run at its own time, and returns the metrics that were stored."""

    def run(name, run, logs, **options):
        monkeypatch.setattr("tokenbook.capture.rows.time_ns", lambda: run["started_ns"])
        if logs:
            append_logs(run, logs)
        prints(name, lines(*run["printed"]), *run["words"], **options)
        return stored.rows()[-1]["metrics"]

    return run


def tokens(entries):
    """By model, tier and bucket."""
    counted = Counter()
    for entry in entries:
        for bucket in ("input", "cache_read", "cache_write", "output", "reasoning"):
            counted[entry.get("model", "gpt-5.5"), entry.get("tier"), bucket] += entry.get(bucket, 0)
    return +counted


def claude_result(output, dollars, session="canary-session"):
    usage = {
        "inputTokens": 10,
        "outputTokens": output,
        "costUSD": dollars,
        "canonicalModel": "claude-opus-5-5",
    }
    return {"type": "result", "session_id": session, "num_turns": 9, "modelUsage": {"opus[1m]": usage}}


@on_both
def test_gemini_keeps_its_request_counts_and_is_one_session_in_two_groups(prints, recorder, stored, cli):
    tokens = {"prompt": 100, "cached": 60, "candidates": 20, "thoughts": 5, "tool": 1}
    models = {
        name: {"api": {"totalRequests": 3}, "tokens": tokens}
        for name in ("gemini-2.5-pro", "gemini-2.5-flash")
    }
    prints(
        "gemini",
        "Loaded credentials.\n" + json.dumps({"response": "{\n", "stats": {"models": models}}, indent=2),
    )

    counted = {"input": 41, "cache_read": 60, "output": 25, "reasoning": 5, "requests": 3}
    assert stored.only()["metrics"] == [{"model": name, **counted} for name in models]
    report = recorder.report()
    assert [row["sessions"] for row in report["rows"]] == [1, 1]
    assert [report["totals"][name] for name in ("events", "sessions", "requests")] == [1, 1, 6]
    assert cli.totals("monthly")["events"] == 0  # The agent's own log counts it there.


def test_gemini_as_a_stream_includes_thoughts(prints, stored):
    stats = {"total_tokens": 125, "input_tokens": 100, "output_tokens": 20, "cached": 60}
    prints("gemini", lines({"type": "init"}, {"type": "result", "stats": {**stats, "models": {"g": stats}}}))
    assert stored.only()["metrics"] == [{"model": "g", "input": 40, "cache_read": 60, "output": 25}]


def test_claudes_dollars_are_an_estimate_and_its_turns_no_request_count(prints, recorder):
    prints("claude", lines(claude_result(1, 0.1), {"type": "assistant"}, claude_result(50, 0.25)))
    totals = recorder.report()["totals"]
    assert (totals["output"], totals["estimated_usd"], totals["reported_usd"]) == (50, Decimal("0.25"), 0)
    assert totals["requests"] is None


@on_both
def test_a_resumed_session_adds_only_what_is_new(prints, recorder):
    prints("claude", lines(claude_result(50, 0.25)))
    prints("claude", lines(claude_result(80, 0.3)), "--continue")
    prints("claude", lines(claude_result(90, 0.7, "fork")), "--resume=canary-session", "--fork-session")
    for total, words in ((100, ["exec"]), (130, ["exec", "resume"])):
        turn = {"type": "turn.completed", "usage": {"input_tokens": total, "cached_input_tokens": 20}}
        prints("codex", lines({"type": "thread.started", "thread_id": "t"}, turn), *words, "-m", "gpt-5")
    rows = {row["model"]: row for row in recorder.report()["rows"]}
    assert (rows["claude-opus-5-5"]["output"], rows["claude-opus-5-5"]["cost_usd"]) == (90, Decimal("0.7"))
    assert (rows["gpt-5"]["input"], rows["gpt-5"]["cache_read"], rows["gpt-5"]["sessions"]) == (110, 20, 2)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_each_run_of_a_real_agent_equals_its_bill(replay, home, name):
    for title, run in recorded_runs(name).items():
        assert tokens(replay(name, run, home.path)) == tokens(run["bill"]), title


@pytest.mark.parametrize(("name", "title"), [(n, t) for n in ("claude", "codex") for t in recorded_runs(n)])
def test_earlier_runs_that_were_not_recorded_do_not_count(replay, home, name, title):
    runs = recorded_runs(name)
    for earlier in list(runs)[: list(runs).index(title)]:
        append_logs(runs[earlier], home.path)
    assert tokens(replay(name, runs[title], home.path)) == tokens(runs[title]["bill"])


def test_a_script_that_hides_a_resume_or_fork_counts_no_earlier_run(replay, home):
    for title, run in recorded_runs("claude").items():
        assert tokens(replay("claude", {**run, "words": []}, home.path)) == tokens(run["bill"]), title


def test_a_fork_that_copies_its_parent_under_new_times_counts_only_its_own(replay, home):
    runs = recorded_runs("codex")
    append_logs(runs["tools"], home.path)
    (parent,) = home.path.rglob("rollout-*")
    os.utime(parent, (0, 0))
    (copied,), (fork,) = runs["tools"]["appended"].values(), runs["fork"]["appended"].values()
    del fork[0]["payload"]["history_base"]
    fork[1:1] = [{**row, "timestamp": fork[0]["timestamp"]} for row in copied]
    assert tokens(replay("codex", runs["fork"], home.path)) == tokens(runs["fork"]["bill"])


def test_a_resumed_run_without_a_request_has_no_usage(replay, home):
    runs = recorded_runs("claude")
    append_logs(runs["tools"], home.path)
    idle = {**runs["resume"], "printed": runs["tools"]["printed"]}
    idle["appended"] = dict.fromkeys(idle["appended"], ())
    assert replay("claude", idle, home.path) is None


def test_another_session_at_the_same_time_does_not_count(replay, home):
    runs = recorded_runs("codex")
    append_logs(runs["fast"], home.path)
    assert tokens(replay("codex", runs["review"], home.path)) == tokens(runs["review"]["bill"])


def test_a_resumed_claude_keeps_its_own_dollars(replay, home):
    runs = recorded_runs("claude")
    replay("claude", runs["tools"], home.path)
    (entry,) = replay("claude", runs["resume"], home.path)
    assert entry["estimated_usd"] == "0.0091368"  # It printed $0.0264552, and then $0.035592.


def test_the_logs_are_found_where_the_agents_environment_puts_them(replay, tmp_path):
    run = recorded_runs("codex")["review"]
    env = {**os.environ, "CODEX_HOME": str(tmp_path / ".codex")}
    assert tokens(replay("codex", run, tmp_path, env=env)) == tokens(run["bill"])


def test_without_logs_a_fork_leaves_out_its_parent_and_a_review_has_no_usage(replay, recorder):
    runs = recorded_runs("codex")
    replay("codex", runs["subagent"], logs=None)
    (fork,) = replay("codex", runs["fork"], logs=None)
    assert fork["output"] == runs["fork"]["bill"][0]["output"]
    assert replay("codex", runs["review"], logs=None) is None
    assert recorder.report()["totals"]["without_usage"] == 1


def test_32_summaries_are_kept_and_no_token_is_lost(prints, recorder, stored):
    usage = {f"model-{number}": {"outputTokens": number} for number in range(40)}
    prints("claude", lines([{"type": "result", "modelUsage": usage}]))
    assert len(stored.only()["metrics"]) == 32
    assert recorder.report()["totals"]["output"] == 780


@on_both
def test_streams_and_status_pass_through_and_the_row_comes_first(cli, agent, stored):
    script = "print('ready', flush=True); print(input(), sys.argv[1:]); os.write(2, b'oops'); exit(3)"
    with cli.start("run", "--", agent("claude", script), "--help", "--", "-j") as process:
        assert process.stdout.readline() == "ready\n"
        assert (stored.only()["kind"], stored.only()["state"]) == ("session", "pending")
        assert process.communicate("typed\n") == ("typed ['--help', '--', '-j']\n", "oops")
    assert (process.returncode, stored.only()["state"]) == (3, "failed")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_agent_and_ends_us_as_it_ended_it(cli, agent, stored, number):
    script = f"signal.signal({number}, signal.SIG_DFL)\n"
    script += f"print(json.dumps({claude_result(5, 1)}), flush=True); time.sleep(60)"
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with cli.start("run", "--", agent("claude", script), **options) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert (process.returncode, stored.only()["state"]) == (-number, "unknown")
    assert stored.only()["metrics"][0]["output"] == 5


def test_an_interactive_agent_keeps_its_terminal(cli, agent, stored):
    ours, theirs = pty.openpty()
    with cli.start(
        "run", "--", agent("codex", "sys.exit(0 if os.isatty(1) else 9)"), stdout=theirs
    ) as process:
        assert process.wait() == 0
    os.close(ours), os.close(theirs)
    assert (stored.only()["state"], stored.only()["metrics"]) == ("succeeded", None)


def test_something_left_running_does_not_hold_us(recorder, agent):
    hold, release = os.pipe()
    command = agent("claude", "if not os.fork(): os.read(0, 1)")
    assert recorder.run([command], stdout=io.BytesIO(), stdin=hold) == 0
    os.close(release), os.close(hold)


def test_without_a_row_the_agent_is_not_started(cli, agent, tmp_path, home):
    command = agent("claude", f"open({str(tmp_path / 'started')!r}, 'w')")
    result = cli.run("run", "--", command, env={"TOKENBOOK_CAPTURE_URL": f"{command}/calls.db"}, status=1)
    assert "cannot be opened" in result.err
    assert not (tmp_path / "started").exists()


def test_wrong_commands(cli, stored, tmp_path):
    assert "--agent" in cli.run("run", "--", "ls", status=2).err
    assert "Give the command" in cli.run("run", status=2).err
    assert "Cannot run" in cli.run("run", "--agent", "codex", "--", tmp_path / "missing", status=127).err
    assert stored.column("state") == ["failed"]
