import os
import re
import signal
import subprocess
import sys
import time

import pytest

from tests.support.logs import reply
from tokenbook.cli import console
from tokenbook.cli.commands import COMMANDS


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("montly", "Did you mean monthly?"),
        ("--sinse 20260101", "Did you mean --since?"),
        ("codex weekly", "tokenbook weekly --source codex"),
        ("--breakdown", "Use --by model."),
        ("daily monthly", "Unexpected argument 'monthly'"),
        ("--model=", "it is empty"),
        ("prune --suppressed --source=", "it is empty"),
        ("-z +05:20", "quarter hours"),
        ("--since 31/01/2026", "a date such as 2026-01-31"),
        ("--since 2026-02-30", "there is no 2026-02-30"),
        ("-s 20260201 -u 20260101", "is after --until"),
        ("--last 0", "from 1 up"),
        ("--last 2 --all", "cannot go with"),
        ("-z Berlin", "Did you mean Europe/Berlin?"),
        ("-z ../../etc", "Unknown time zone"),
        ("--source claud", "Did you mean claude?"),
        ("--claud-dir .", "Did you mean claude?"),
        ("--claude-dir nowhere", "does not exist: nowhere"),
        ("--source-dir claude", "NAME=DIR"),
        ("--by projects", "Did you mean project?"),
        ("--json --csv", "not allowed with"),
        ("session --timeline", "needs a session"),
        ("session --top -1", "0 for all"),
        ("trends --since 0001-01-01", "at most 100 years"),
    ],
)
def test_a_wrong_call_exits_2_and_names_the_cause(cli, words, message):
    result = cli.run(*words.split(), status=2)
    assert message in result.err
    assert result.out == ""


def test_help_and_version(cli):
    overview = cli.run("--help", env={"COLUMNS": 80}).out
    assert max(map(len, overview.splitlines())) <= 80
    assert re.search(r"\n\nspend less:\n  advise .*\n  plan ", overview)
    assert not re.search(r"\n\n ", overview), "a command has no heading"
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        assert cli.run(command, "--help").out.startswith("usage: tokenbook")
    assert "examples:" in cli.run("help", "session").out
    assert re.fullmatch(r"tokenbook \d\S+\n", cli.process("--version").out)


def test_with_no_logs_it_says_where_it_looked_and_offers_the_demo(cli):
    result = cli.run()
    assert os.path.join("~", ".claude", "projects") in result.err
    assert "tokenbook --demo" in result.err
    assert (cli.rows("daily"), cli.totals("daily")["cost_usd"]) == ([], "0")


def test_the_demo_neither_reads_nor_writes_anything_real(home, cli, tmp_path):
    log = home.claude_log("a.jsonl", reply("m1", model="real-model", output=1))
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    table = cli.process("models", "--demo", env={"TMPDIR": scratch}).out

    assert "made-up data" in table
    assert "gpt-5" in table
    assert "real-model" not in table
    assert "No price" not in table
    assert "Incomplete" not in table
    assert [path for path in home.path.rglob("*") if path.is_file()] == [log]
    assert list(scratch.iterdir()) == []


def test_a_source_can_be_read_from_other_folders(home, cli):
    home.claude_log("a.jsonl", reply("m1", output=1))
    first = home.log("one/b.jsonl", reply("m2", output=10)).parent
    home.log("two/c.jsonl", reply("m3", output=100))

    assert cli.totals("monthly", "--claude-dir", first)["output"] == 10
    assert cli.totals("monthly", f"--claude-dir={first}", "--source-dir", "claude=~/two")["output"] == 110


def test_what_is_incomplete_is_said_in_every_format_and_fails_strict(home, cli):
    home.claude_log("a.jsonl", '{"type":"assistant","message":{"usage":', reply("m1", output=1))

    assert "rejected" in cli.json("monthly")["incomplete"][0]
    assert "Incomplete: claude: 1 record rejected" in cli.run("monthly").out
    assert "Incomplete" in cli.run("monthly", "--markdown").out
    assert "Incomplete" in cli.run("monthly", "--csv").err
    assert "Incomplete" in cli.run("events", "--strict", status=1).err
    assert cli.totals("monthly", "--strict", status=1)["output"] == 1


def test_a_closed_pipe_ends_quietly(home, cli):
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=1) for n in range(2000)))
    with cli.start("events") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_ctrl_c_ends_quietly(home, cli):
    home.claude_log("a.jsonl", *(reply(f"m{n}", output=1) for n in range(2000)))
    with cli.start("events", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 130)


@pytest.mark.parametrize("words", ["monthly --json", "monthly", "session", "trends --all"])
def test_a_warm_run_imports_nothing_slow(home, cli, words):
    home.claude_log("a.jsonl", reply("m1", output=1))
    cli.run("monthly")
    imported = re.findall(
        r"\| +(\S+)$", cli.process(*words.split(), env={"PYTHONPROFILEIMPORTTIME": 1}).err, re.M
    )
    slow = {
        "msgspec",
        "dataclasses",
        "inspect",
        "pathlib",
        "logging",
        "shutil",
        "tomllib",
        "zoneinfo",
        "wcwidth",
    }

    assert "sqlite3" in imported
    assert slow.isdisjoint(imported)


def test_progress_shows_on_a_terminal_once_the_job_is_long_and_is_then_erased(monkeypatch):
    screen, terminal = os.openpty()
    with open(terminal, "w", encoding="utf-8") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        with console.Progress() as progress:
            progress(10_000_000, 100_000_000)
            time.sleep(progress.DELAY_SECONDS)
            progress(50_000_000, 100_000_000)
        print("end", file=stderr, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert re.fullmatch(r"\rReading logs ━{12} +50%\r\r +\rend\s*", shown.decode())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("mon", ["monthly"]),
        ("--mark", ["--markdown"]),
        ("session --time", ["--timeline", "--timezone"]),
        ("-z UTC session --timel", ["--timeline"]),
        ("monthly --by project,br", ["project,branch"]),
        ("daily --source cla", ["claude"]),
    ],
)
def test_bash_completes(cli, line, offered):
    script = f"""
        tokenbook() {{ "{sys.executable}" -m tokenbook "$@"; }}
        eval "$(tokenbook completion bash)"
        COMP_LINE="tokenbook {line}"; COMP_POINT=${{#COMP_LINE}}
        $(complete -p tokenbook | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == offered


def test_the_demo_is_one_account(cli):
    assert {row["account"] for row in cli.rows("monthly", "--demo", "--by", "account")} == {"default"}
