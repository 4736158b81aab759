"""`tokenbook run`."""

import argparse
import os
import signal
from contextlib import suppress

from tokenbook.cli import console
from tokenbook.cli.parser import Arguments, Parser, Run

_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # As a shell gives them.


def run(parser: Parser) -> Run:
    parser.usage = "%(prog)s [--agent NAME] -- COMMAND [ARGUMENT ...]"
    parser.add_argument(
        "--agent", metavar="NAME", help="gemini, claude or codex, if COMMAND has another name"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.examples(
        ("tokenbook run -- claude -p 'Fix the tests' --output-format json", "usage is read from JSON output"),
        ("tokenbook run -- codex exec --json 'Fix the tests'", "its logs add subagents, models and tiers"),
        ("tokenbook run --agent gemini -- ./ask.sh", "a script that starts an agent"),
    )

    def start(arguments: Arguments) -> int:
        from tokenbook import Recorder

        command = arguments.words[arguments.words[:1] == ["--"] :]
        if not command:
            parser.error("Give the command to run, after --.")
        with Recorder() as recorder:
            try:
                status = recorder.run(command, agent=arguments.agent)
            except OSError as error:
                console.note(f"tokenbook: Cannot run {command[0]}: {error.strerror}.")
                return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
        return status if status >= 0 else _die_of(-status)

    return start


def _die_of(number: int) -> int:
    """A shell stops its script only if the command really died of the interrupt."""
    with suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
