"""A missing extra is named with a command that fits the installation."""

import json
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tokenbook.usage import extras

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
UV_TOOL = ["uv", "tool", "install", "--compile-bytecode"]
PSYCOPG = "psycopg[binary]>=3.3.11"


def command():
    line = extras.missing_extra("PostgreSQL", "postgres").splitlines()[-1]
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Lays out an environment with the files that its installer leaves."""

    def install(folder, files, **origins):
        prefix = tmp_path / folder
        for name, origin in origins.items():
            files[f"{name}-1.dist-info/METADATA"] = f"Name: {name}\nVersion: 1\n"
            files[f"{name}-1.dist-info/direct_url.json"] = json.dumps(origin)
        for name, text in files.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_text(text)
        monkeypatch.setattr(sys, "prefix", str(prefix))
        monkeypatch.syspath_prepend(prefix)

    return install


def receipt(requirements):
    return {"uv-receipt.toml": f"[tool]\nrequirements = [{requirements}]"}


def test_every_extra_is_known_and_the_dashboard_needs_none():
    listed = {name: own for name, own in PROJECT["optional-dependencies"].items() if name != "dev"}
    assert listed == {"dashboard": [], **{name: [package] for name, package in extras.EXTRAS.items()}}
    assert any(package.startswith("waitress") for package in PROJECT["dependencies"])


@pytest.mark.parametrize(
    ("module", "words", "extra"),
    [
        ("psycopg", ["monthly", "--from", "postgresql://127.0.0.1/x"], "postgres"),
        ("clickhouse_connect", ["monthly", "--from", "clickhouse://127.0.0.1/x"], "clickhouse"),
        ("aiohttp", ["proxy"], "proxy"),
    ],
)
def test_each_command_names_its_extra(home, module, words, extra):
    program = f"import sys; sys.modules[{module!r}] = None; from tokenbook.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", program, *words], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, f"needs the extra `{extra}`" in done.stderr) == (1, True)
    assert shlex.split(done.stderr.splitlines()[-1])[-1] == extras.EXTRAS[extra]


def test_pipx(installed):
    installed("pipx/venvs/tokenbook-next", {"pipx_metadata.json": "{}"})
    assert command() == ["pipx", "inject", "tokenbook-next", PSYCOPG]


def test_uv_keeps_the_branch_other_extras_and_other_packages(installed):
    vcs = {"vcs": "git", "commit_id": "0" * 40, "requested_revision": "stable"}
    installed(
        "tools/tokenbook",
        receipt('{name = "tokenbook", extras = ["proxy"]}, {name = "pytest", specifier = ">=8"}'),
        tokenbook={"url": "https://git.example/tokenbook", "vcs_info": vcs},
    )
    own = "tokenbook[postgres,proxy] @ git+https://git.example/tokenbook@stable"
    assert command() == [*UV_TOOL, own, "--with", "pytest>=8"]


def test_uv_from_a_clone_and_once_that_has_gone(installed, tmp_path, monkeypatch):
    (clone := tmp_path / "my clone").mkdir()
    installed("tools/tokenbook", receipt('{name = "tokenbook"}'), tokenbook={"url": clone.as_uri()})
    assert command() == [*UV_TOOL, f"tokenbook[postgres] @ {clone.as_uri()}"]

    clone.rmdir()
    monkeypatch.setitem(sys.modules, "pip", None)
    assert command() == ["uv", "pip", "install", "--python", sys.executable, PSYCOPG]


def test_pip(installed):
    installed("venv", {"pip/__init__.py": ""})
    assert command() == [sys.executable, "-m", "pip", "install", PSYCOPG]
