"""`tokenbook run`, with scripts that stand in for the agents."""

import io
import json
import os
import pty
import signal
import sys
from decimal import Decimal

import pytest

from tests.capture.helpers import on_both


@pytest.fixture
def agent(tmp_path):
    def make(name, script):
        path = tmp_path / name
        path.write_text(f"#!{sys.executable}\nimport json, os, signal, sys, time\n{script}\n")
        path.chmod(0o755)
        return str(path)

    return make


@pytest.fixture
def prints(recorder, agent):
    """Runs an agent that prints this text."""

    def run(name, text, *words):
        output = io.BytesIO()
        assert recorder.run([agent(name, f"sys.stdout.write({text!r})"), *words], stdout=output) == 0
        assert output.getvalue().decode() == text

    return run


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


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
    assert "No such file" in cli.run("run", "--agent", "codex", "--", tmp_path / "missing", status=127).err
    assert stored.column("state") == ["failed"]
