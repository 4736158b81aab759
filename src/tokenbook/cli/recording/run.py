"""`tokenbook run`."""

import argparse
import os
import re
import signal
from contextlib import suppress
from decimal import Decimal

from tokenbook.cli import console
from tokenbook.cli.parser import Arguments, Parser, Run
from tokenbook.cli.recording.proxy import require_aiohttp

_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # As a shell gives them.


def run(parser: Parser) -> Run:
    parser.usage = "%(prog)s [--agent NAME] [--cap USD] -- COMMAND [ARGUMENT ...]"
    parser.add_argument(
        "--agent", metavar="NAME", help="gemini, claude or codex, if COMMAND has another name"
    )
    parser.add_argument("--cap", type=_dollars, metavar="USD", help="refuse any request that could pass this")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.examples(
        ("tokenbook run -- claude -p 'Fix the tests' --output-format json", "usage is read from JSON output"),
        ("tokenbook run -- codex exec --json 'Fix the tests'", "its logs add subagents, models and tiers"),
        ("tokenbook run --cap 5 -- claude -p 'Fix the tests'", "it cannot spend more than $5"),
        ("tokenbook run --agent gemini -- ./ask.sh", "a script that starts an agent"),
    )

    def start(arguments: Arguments) -> int:
        command = arguments.words[arguments.words[:1] == ["--"] :]
        if not command:
            parser.error("Give the command to run, after --.")
        try:
            status = _run(command, arguments.agent, arguments.cap)
        except OSError as error:
            console.note(f"tokenbook: Cannot run {command[0]}: {error.strerror}.")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
        return status if status >= 0 else _die_of(-status)

    return start


def _dollars(text: str) -> Decimal:
    if not re.fullmatch(r"\$?(\d{1,9}(\.\d*)?|\.\d+)", text):
        raise argparse.ArgumentTypeError("it takes a number of dollars, such as 5 or 0.50.")
    return Decimal(text.removeprefix("$"))


def _run(command: list[str], agent: str | None, cap: Decimal | None) -> int:
    if cap is None:
        from tokenbook import Recorder

        with Recorder() as recorder:
            return recorder.run(command, agent=agent)
    require_aiohttp()
    from tokenbook.proxy.capped import run_capped

    return run_capped(command, agent, cap, console.note)


def _die_of(number: int) -> int:
    """A shell stops its script only if the command really died of the interrupt."""
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
