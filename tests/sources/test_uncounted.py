"""Agents with no honest counts, and files that hold a login."""

import subprocess
import sys
from pathlib import Path

from tests.support.samples import copy_logs
from tokenbook.sources.uncounted import installed

SOURCES = ("augment", "copilot-vscode", "devin", "junie", "vibe", "zed")
LOGINS = (
    ".augment/session.json",
    ".vibe/.env",
    ".junie/secure_credentials.json",
    ".local/share/devin/credentials.toml",
    ".config/Code/User/globalStorage/state.vscdb",
    ".config/Cursor/User/globalStorage/state.vscdb",
    ".continue/config.yaml",
    ".aider/oauth-keys.env",
    ".local/share/crush/crush.json",
    ".local/share/kiro-cli/data.sqlite3",
    ".local/state/warp-terminal/warp.sqlite",
)
WATCHED = """
import runpy, sys
opening = ("open", "sqlite3.connect")
sys.addaudithook(lambda event, about: event in opening and print(about[0], file=sys.stderr))
runpy.run_module("tokenbook", run_name="__main__")
"""


def test_each_is_found_by_its_folder_and_says_what_to_do(home, cli):
    assert installed() == []
    for login in LOGINS:
        home.write(login, "secret")

    advice = {agent.name: agent.advice for agent in installed()}

    assert list(advice) == ["Aider", "Continue", "Crush", "Cursor", "Kiro", "Warp"]
    assert "tokenbook import" in advice["Cursor"]
    assert "tokenbook proxy" in advice["Aider"]
    assert "Aider, Continue, Crush" in cli.run().err


def test_no_file_with_a_login_is_opened(home):
    for source in SOURCES:
        copy_logs(Path(__file__).parents[1] / "samples" / source, home)
    for login in LOGINS:
        home.write(login, "secret")

    for words in (["doctor"], ["monthly", *(f"--source-dir={source}={home.path}" for source in SOURCES)]):
        opened = subprocess.run(
            [sys.executable, "-c", WATCHED, *words], capture_output=True, encoding="utf-8"
        ).stderr
        opened = opened.replace("\\", "/")
        home.store.unlink()

        assert "/.augment/sessions/" in opened
        assert [login for login in LOGINS if login in opened] == []


def test_with_no_logs_the_advice_comes_first_and_the_page_is_short(cli):
    lines = cli.run().err.strip().splitlines()
    assert "--source-dir" in lines[1]
    assert len(lines) <= 8
