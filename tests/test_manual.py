"""The manual: its commands run, its settings are accepted, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.clickhouse import CLUSTER, clickhouse, clickhouse_url  # noqa: F401
from tests.support.logs import ago, reply
from tests.support.postgres import postgres, postgres_url  # noqa: F401
from tests.support.programs import free_port

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = re.compile(r"```(?P<language>\w*)\n(?P<block>.*?)```|`(?P<span>[^`]+)`", re.DOTALL)
SAMPLES = {
    "daily.json": "ccusage-15-daily-utc.json",
    "usage-events.csv": "cursor/usage-events-kind.csv",
    "usage.csv": "anthropic-usage.csv",
    "cost.csv": "anthropic-cost.csv",
}
# The status with which a command says that it ran, and found a bill unmatched.
DIFFERS = 1

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code(page):
    return list(CODE.finditer(page.read_text(encoding="utf-8")))


def commands(page):
    """In the page's order. Prose that only names a command asks for its help."""
    for found in code(page):
        if found["language"] in ("sh", "console"):
            lines = (line.removeprefix("$ ").partition("  #")[0] for line in found["block"].splitlines())
            yield from (line for line in lines if re.match("tokenbook|export |python examples/", line))
        elif (span := " ".join((found["span"] or "").split())).startswith("tokenbook "):
            span = span.partition(r" \|")[0]
            yield f"{span} --help" if re.fullmatch("[a-z ]+", span) else span


def settings(page):
    return [found["block"] for found in code(page) if found["language"] == "toml"]


@pytest.fixture
def desk(home, tmp_path):
    """What the examples take for granted. No real agent, scheduler or browser is on the PATH."""
    for name, days in (("4f2a9c00", 0), ("older", 40)):
        row = reply(name, output=900, at=ago(days=days), session=name, cwd=str(home.path / "work" / "acme"))
        home.claude_log(f"{name}.jsonl", row)
    home.log(".claude-work/projects/p/a.jsonl", reply("at work", output=70, at=ago(hours=1)))
    home.write("acme_source.py", (ROOT / "examples" / "acme_source.py").read_text(encoding="utf-8"))
    for folder in ("Backups", "Dropbox/tokenbook"):
        (home.path / folder).mkdir(parents=True)
    shutil.copytree(ROOT / "examples", home.path / "examples")
    for name, sample in SAMPLES.items():
        shutil.copy(ROOT / "tests" / "exports" / "samples" / sample, home.path / name)
    (programs := tmp_path / "bin").mkdir()
    scripts = dict.fromkeys(("claude", "codex", "gemini", "crontab", "browser"), "")
    scripts["openssl"] = "echo 0123456789abcdef01234567"
    scripts["python"] = f'exec {shlex.quote(sys.executable)} "$@"'
    scripts["tokenbook"] = 'exec python -m tokenbook "$@"'
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    home.env(PATH=programs, PYTHONPATH=home.path, BROWSER="browser")
    home.env(ANTHROPIC_API_KEY="dummy", CODEX_API_KEY="dummy")
    return home


def filled_in(command, fixture):
    """Placeholders get values, and whatever would leave this machine stays on it."""
    for placeholder, value in (
        (r"clickhouses?://\S+", lambda: fixture("clickhouse_url")),
        (r"URL(?= --setup --cluster)", lambda: fixture("clickhouse").new_database()),
        (r"(?<=--cluster )NAME", lambda: CLUSTER),
        (r'postgresql://\S+|"\$TEAM_URL"|(?<= )URL\b', lambda: fixture("postgres_url")),
        (r"\bCOMMAND\b", lambda: "daily"),
        (r"\bMODEL\b", lambda: "gpt-5"),
        (r"(?<=reconcile )FILE", lambda: "usage.csv"),
        (r"(?<=prices update)(?! --help)", lambda: " --installed"),
        (r"0\.0\.0\.0", lambda: "127.0.0.1"),
        (r"(?<=--port )\d+", lambda: str(free_port())),
        (r"(?<=^tokenbook proxy)(?!.*(--port|--help))", lambda: " --port 0"),
    ):
        command = re.sub(placeholder, lambda _, value=value: value(), command, count=1)
    return command


def run(script, folder, serves):
    """A server is stopped as by Ctrl-C, once it has printed its address."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["/bin/sh", "-c", script], cwd=folder, encoding="utf-8", **streams) as process:
        if serves:
            assert any("http://" in line for line in process.stdout), script
            process.send_signal(signal.SIGINT)
        printed, _ = process.communicate(timeout=120)
    return process.returncode, printed


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_every_command_runs(page, desk, cli, request):
    own = "\n".join(settings(page))
    desk.config(own + ("" if "[accounts." in own else '\n[accounts.work]\nclaude = "~/.claude-work"\n'))
    cli.process("collect")
    exports = []
    for shown in commands(page):
        command = filled_in(shown, request.getfixturevalue)
        if command.startswith("export "):
            exports.append(command)
            continue
        if "--from" in command and "TEAM_URL" in shown:
            run(filled_in("tokenbook push URL --as ana", request.getfixturevalue), desk.path, serves=False)
        serves = re.match(r"tokenbook (proxy|dashboard)(?!.* (-o|--output|--help))", command)
        status, printed = run("\n".join([*exports, f"exec {command}"]), desk.path, serves)
        expected = (0, 130) if serves else (DIFFERS,) if "--strict" in command else (0,)
        assert status in expected, f"{shown}\n{printed}"
        assert "Traceback" not in printed


@pytest.mark.parametrize(
    "text", [text for page in PAGES for text in settings(page)], ids=lambda text: text[:20]
)
def test_every_setting_is_accepted(text, home, cli, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    home.config(text)
    assert any(row["origin"].endswith("config.toml") for row in cli.rows("config"))


def test_every_module_to_run_exists():
    named = {name for page in PAGES for name in re.findall(r"python -m ([\w.]+)", page.read_text("utf-8"))}
    assert "bench" in named
    assert [name for name in named if not find_spec(name)] == []


def anchors(page):
    headings = re.findall("^#+ (.*)", re.sub("(?s)```.*?```", "", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {name for name in os.listdir(ROOT / "docs") if name.endswith(".md")}
