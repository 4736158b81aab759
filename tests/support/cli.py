"""Running the command, in this process or in one of its own."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from tokenbook.cli import main

COMMAND = (sys.executable, "-m", "tokenbook")


def python_program(path, script):
    """Makes a script a program. On Windows that takes a .cmd file, as it does for the agents from npm."""
    path.write_text(f"#!{sys.executable}\n{script}\n", encoding="utf-8")
    path.chmod(0o755)
    if sys.platform == "win32":
        path = path.with_suffix(".cmd")
        path.write_text(f'@"{sys.executable}" "%~dpn0" %*\n')
    return path


class Result(NamedTuple):
    status: int
    out: str
    err: str


def _checked(result, status):
    assert status is None or result.status == status, f"exit {result.status}: {result.err}"
    return result


def _strings(env):
    return {name: str(value) for name, value in (env or {}).items()}


class Cli:
    """`status` is the exit status that the call must have; None accepts any. `env` adds variables."""

    def run(self, *words, status=0, env=None, stdin=""):
        out, err = io.StringIO(), io.StringIO()
        given = io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8")
        with (
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch.dict(os.environ, _strings(env)),
            mock.patch.object(sys, "stdin", given),
        ):
            code = main([str(word) for word in words])
        return _checked(Result(code, out.getvalue(), err.getvalue()), status)

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).out)

    def totals(self, *words, **options):
        return self.json(*words, **options)["totals"]

    def rows(self, *words, **options):
        return self.json(*words, **options)["rows"]

    def start(self, *words, env=None, **options):
        """A process of its own, still running, with pipes for its streams."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, **_strings(env)}
        return subprocess.Popen(
            [*COMMAND, *map(str, words)], env=environment, encoding="utf-8", **pipes | options
        )

    def process(self, *words, status=0, env=None, stdin=""):
        """Like `run`, in a process of its own."""
        with self.start(*words, env=env) as process:
            out, err = process.communicate(stdin, timeout=120)
        return _checked(Result(process.returncode, out, err), status)
