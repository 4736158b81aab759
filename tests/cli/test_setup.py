"""`setup` against stand-ins for the schedulers, which are all that is on the PATH."""

import json
import os
import plistlib
import subprocess
import sys
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.logs import codex_response, codex_session, codex_turn, reply
from tokenbook.setup.edits import Member
from tokenbook.setup.places import as_typed

pytestmark = pytest.mark.usefixtures("programs")

CRONTAB = """
case $1 in
  -l) [ -f "$0.table" ] || { echo "no crontab for you" >&2; exit 1; }; /bin/cat "$0.table";;
  -r) /bin/rm "$0.table";;
  -) /bin/cat > "$0.table";;
esac
"""
RECORDING = 'echo "$@" >> "$0.calls"'
SETTINGS = ".claude/settings.json"
CONFIG = ".config/tokenbook/config.toml"


@pytest.fixture
def programs(home, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    home.env(PATH=folder)
    install(folder, "crontab", CRONTAB)
    return folder


def install(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def tree(home):
    """Less the data folder, where `setup` keeps its record."""
    paths = (path for path in home.path.rglob("*") if ".local" not in path.parts)
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def test_it_shows_then_applies_repeats_and_undoes(home, cli, programs):
    home.claude_log("a.jsonl", reply("m1", output=1))
    home.log(".claude-work/projects/p/b.jsonl", reply("m2", output=20))
    home.log(".codex_acme/sessions/c.jsonl", codex_session(), codex_turn(), codex_response("r", output=300))
    before = tree(home)

    assert cli.run("setup").out.count("to do") == 5
    assert (tree(home), os.listdir(programs), home.store.parent.exists()) == (before, ["crontab"], False)

    cli.run("setup", "--apply")
    applied, table = tree(home), (programs / "crontab.table").read_text()
    rows = cli.rows("monthly", "--by", "account")
    assert {row["account"]: row["output"] for row in rows} == {
        "default": 1,
        "claude-work": 20,
        "codex_acme": 300,
    }
    for folder in (".claude", ".claude-work"):
        line = json.loads((home.path / folder / "settings.json").read_text())["statusLine"]
        assert b"today" in subprocess.check_output(line["command"], shell=True, env={}, input=b"{}")

    assert cli.run("setup", "--apply").out.count("in place") == 5
    assert (tree(home), (programs / "crontab.table").read_text()) == (applied, table)

    cli.run("setup", "--undo")
    assert (tree(home), os.listdir(programs)) == (before, ["crontab"])
    assert "nothing to take back" in cli.run("setup", "--undo").out


@pytest.mark.parametrize(
    ("settings_text", "config_text"),
    [
        (
            '\ufeff{\r\n\t"a": "é\\u00e9",\r\n\t"b": {"statusLine": 1.50}\r\n}\r\n',
            "\ufeff# mine\r\n[store]\r\n",
        ),
        ('{"a":[1,2]}', "[budget]\nmonthly_usd = 5 # no line end"),
        ("{ }", "\ufeff"),
        ("", ""),
    ],
)
def test_every_other_byte_stays(home, cli, programs, settings_text, config_text):
    home.log(".claude-work/projects/p/b.jsonl", reply("m2", output=20))
    target = home.write("dotfiles/settings.json", settings_text)
    target.chmod(0o640)
    (home.path / ".claude").mkdir()
    (home.path / SETTINGS).symlink_to(target)
    config = home.config(config_text)
    (table := programs / "crontab.table").write_bytes(mine := b"# caf\xe9\n5 4 * * * true\n")
    before = tree(home)

    cli.run("setup", "--apply")
    text = target.read_bytes().decode()
    assert "statusline" in json.loads(text.removeprefix("\ufeff"))["statusLine"]["command"]
    assert config.read_bytes().startswith(config_text.encode()) and table.read_bytes().startswith(mine)
    if "\r" in config_text:
        assert b"\n" not in (target.read_bytes() + config.read_bytes()).replace(b"\r\n", b"")
    assert cli.totals("monthly", "--account", "claude-work")["output"] == 20

    cli.run("setup", "--undo")
    assert (tree(home), table.read_bytes()) == (before, mine)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.text('a"{},:\\'), st.text('a"{},:\\') | st.lists(st.integers()), max_size=3),
    st.sampled_from([None, 0, 2, "\t"]),
)
def test_a_member_comes_and_goes_in_any_object(value, indent):
    text, member = json.dumps(value, indent=indent), Member("file", "[1]", "new")

    assert json.loads(added := member.added_to(text)) == {**value, "new": [1]}
    assert member.taken_from(added, ends_line=False) == text


def test_undo_keeps_what_came_since(home, cli, programs):
    home.log(".claude-work/projects/p/b.jsonl", reply("m2", output=20))
    file = home.write(SETTINGS, "{}")
    cli.run("setup", "--apply")
    file.write_text(json.dumps({**json.loads(file.read_text()), "model": "opus"}, indent=2))
    home.append(programs / "crontab.table", "5 4 * * * true")
    home.append(home.path / CONFIG, 'codex = "~/.codex-work"')
    config = (home.path / CONFIG).read_text()

    assert "Account claude-work: left alone" in cli.run("setup", "--undo").out
    assert file.read_text() == '{\n  "model": "opus"\n}'
    assert (programs / "crontab.table").read_text() == "5 4 * * * true\n"
    assert (home.path / CONFIG).read_text() == config


def test_what_the_user_has_set_up_stays(home, cli, programs):
    home.write(SETTINGS, '{"statusLine": {"type": "command", "command": "mine"}}')
    home.write("work/projects/p/b.jsonl", "")
    home.write("work/settings.json", '{"statusLine": null}')
    home.config('accounts.job.claude = "~/work"')
    (table := programs / "crontab.table").write_text(mine := "0 * * * * $HOME/.local/bin/tokenbook collect\n")
    before = tree(home)

    assert (
        cli.run("setup", "--apply", env={"CLAUDE_CONFIG_DIR": home.path / "work"}).out.count("left alone")
        == 3
    )
    assert (tree(home), table.read_text()) == (before, mine)


def test_which_folders_are_accounts(home, cli):
    for folder in ("seen", "named", ".claude-2", ".claude.bak", ".claudette"):
        home.log(f"{folder}/projects/p/a.jsonl", reply(folder, output=1))
    home.write(".claude-tool/history.jsonl", "{}")
    (home.path / ".claude-alias").symlink_to(home.path / "named")
    cli.run("monthly", env={"CLAUDE_CONFIG_DIR": home.path / "seen"})
    cli.run("setup", "--apply", env={"CLAUDE_CONFIG_DIR": home.path / "named"})

    assert (home.path / CONFIG).read_text() == "".join(
        f'[accounts.{folder.lstrip(".")}]\nclaude = "~/{folder}"\n'
        for folder in ("seen", "named", ".claude-2")
    )


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]"])
def test_a_step_that_fails_changes_nothing_and_stops_no_other(home, cli, programs, text):
    home.write(SETTINGS, text)
    home.log(".claude-work/projects/p/b.jsonl", reply("m2", output=20))
    home.config("accounts = {}")
    install(programs, "systemctl", '[ "$2" != enable ] || { echo refused >&2; exit 1; }')
    before = tree(home)

    out = cli.run("setup", "--apply", status=1).out
    assert all(cause in out for cause in ("refused", "not valid JSON", "cannot be added to"))
    assert tree(home).items() - before.items() == {
        (path := home.path / ".claude-work/settings.json", (path.stat().st_mode, path.read_bytes()))
    }


def test_a_crontab_that_cannot_be_listed_is_not_replaced(cli, programs):
    install(programs, "crontab", f"{RECORDING}; echo Permission denied >&2; exit 1")

    assert "Permission denied" in cli.run("setup", "--apply", status=1).out
    assert set((programs / "crontab.calls").read_text().split()) == {"-l"}


def test_the_cron_line_works_with_no_environment_and_follows_a_move(home, cli, programs):
    home.claude_log("a.jsonl", reply("m1", output=1))
    cli.run("setup", "--apply")
    home.env(TOKENBOOK_STORE_PATH=(ledger := home.path / "it's 100% $mine" / "ledger.db"))
    cli.run("setup", "--apply")

    (line,) = (programs / "crontab.table").read_text().splitlines()
    assert line.startswith("0 * * * * ") and "%" not in line.replace("\\%", "")
    subprocess.run(line[10:].replace("\\%", "%"), shell=True, env={}, check=True)
    assert ledger.exists()


def test_systemd(home, cli, programs):
    install(programs, "systemctl", f"{RECORDING}; echo XDG_CONFIG_HOME={home.path}/units")
    cli.run("setup", "--apply", env={"TOKENBOOK_STORE_PATH": home.path / '5% "$a"'})

    assert r"5%% \"$$a\"" in (home.path / "units/systemd/user/tokenbook.service").read_text()
    cli.run("setup", "--undo")
    assert not (home.path / "units").exists()
    assert (programs / "systemctl.calls").read_text().splitlines()[-2:] == [
        "--user enable --now tokenbook.timer",
        "--user disable --now tokenbook.timer",
    ]


def test_launchd(home, cli, programs):
    install(programs, "launchctl", RECORDING)
    home.env(TOKENBOOK_STORE_PATH=(ledger := home.path / "a & <b>.db"))
    cli.run("setup", "--apply", "--scheduler", "launchd")
    assert "in place" in cli.run("setup", "--apply").out

    job = plistlib.loads((home.path / "Library/LaunchAgents/tokenbook.collect.plist").read_bytes())
    subprocess.run(job["ProgramArguments"], env=job["EnvironmentVariables"], check=True)
    assert ledger.exists()
    cli.run("setup", "--undo")
    calls = (programs / "launchctl.calls").read_text().splitlines()
    assert [call.split()[0] for call in calls] == ["bootstrap", "bootout"]


def test_task_scheduler(home, cli, monkeypatch):
    # Windows would find its own schtasks before any on the PATH.
    monkeypatch.setattr("tokenbook.setup.places.run", run := Mock(return_value=b""))
    home.env(TOKENBOOK_STORE_PATH=(ledger := home.path / "%é% & b.db"))
    cli.run("setup", "--apply", "--scheduler", "schtasks")
    assert list(run.call_args.args[0][:2]) == ["schtasks", "/Create"]

    arguments = ElementTree.parse(home.store.parent / "tokenbook.collect.xml").findtext(".//{*}Arguments")
    assert "%" not in arguments
    line = f'"{sys.executable}" {arguments}'
    bare = {name: os.getenv(name, "") for name in ("SYSTEMROOT", "HOME", "USERPROFILE")}
    subprocess.run(line, shell=os.name == "posix", env=bare, check=True)
    assert ledger.exists()


@pytest.mark.parametrize(
    ("platform", "path", "typed"),
    [
        ("win32", r"C:\Users\ana\job.xml", r"C:\Users\ana\job.xml"),
        ("win32", r"C:\Users\Ana O'Neil\job.xml", '"C:\\Users\\Ana O\'Neil\\job.xml"'),
        ("win32", r"C:\R&D\job.xml", r'"C:\R&D\job.xml"'),
        ("linux", "/home/a b/job.xml", "'/home/a b/job.xml'"),
    ],
)
def test_a_command_is_spelled_for_the_systems_shell(monkeypatch, platform, path, typed):
    monkeypatch.setattr(sys, "platform", platform)
    assert as_typed(["schtasks", "/XML", path]) == f"schtasks /XML {typed}"


def test_an_install_in_a_cache_is_refused(home, cli, monkeypatch):
    home.write("cache/CACHEDIR.TAG", "")
    monkeypatch.setattr(sys, "prefix", str(home.path / "cache/archive/abc"))

    assert "Install it first" in cli.run("setup", "--apply", status=1).err
