"""From the words of a command line to a running command. Only the chosen command's parser is built."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NoReturn

from tokenbook.cli import COMMANDS, DEFAULT_COMMAND, console
from tokenbook.usage.errors import UsageError
from tokenbook.usage.spelling import did_you_mean

Arguments = argparse.Namespace
Run = Callable[[Arguments], int | None]

_EXAMPLES = (
    ("tokenbook", "the last 30 days"),
    ("tokenbook --demo", "the same, on made-up data"),
    ("tokenbook monthly --by project --csv", "a statement for a spreadsheet"),
    ("tokenbook session --last 7", "this week's costliest sessions"),
    ("tokenbook weekly --help", "a command's options"),
)


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # argparse makes a formatter for every argument, and imports shutil unless it is told the width.
        super().__init__(prog, max_help_position=28, width=80)


class Parser(argparse.ArgumentParser):
    """Its errors are UsageErrors. `command` is the command's name, and `words` is what follows it."""

    def __init__(self, command: str = "", words: Sequence[str] = (), **options: Any) -> None:
        options = {"prog": f"tokenbook {command}".strip(), "formatter_class": _Formatter, **options}
        super().__init__(**{**options, "allow_abbrev": False})
        self.command, self.words = command, words

    def examples(self, *examples: tuple[str, str]) -> None:
        """Each is a command line and what it gives."""
        self.epilog = "examples:\n" + "\n".join(f"  # {result}\n  {line}" for line, result in examples)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee {self.prog} --help.")

    def parse(self) -> Arguments:
        arguments, extra = self.parse_known_args(self.words)
        if extra:
            word = extra[0].partition("=")[0]
            if word in COMMANDS:
                self.error(f"The command comes first: tokenbook {word} [options]")
            if word.startswith("-"):
                self.error(f"Unknown option {word}.{did_you_mean(word, self._option_string_actions)}")
            self.error(f"Unexpected argument {extra[0]!r}.")
        return arguments


def command_parser(name: str, words: Sequence[str] = ()) -> tuple[Parser, Run]:
    if name not in COMMANDS:
        raise UsageError(f"Unknown command {name!r}.{did_you_mean(name, COMMANDS)}\nSee tokenbook --help.")
    home, summary = COMMANDS[name]
    module, _, function = home.partition(":")
    parser = Parser(name, words, description=f"{summary}.")
    return parser, getattr(import_module(f"tokenbook.cli.{module}"), function)(parser)


def dispatch(words: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from tokenbook.cli.completion import complete

        complete()
    match words:
        case ["-h" | "--help", *_] | ["help"]:
            print(_overview())
            return 0
        case ["-V" | "--version", *_]:
            from importlib.metadata import version

            print(f"tokenbook {version('tokenbook')}")
            return 0
        case ["help", name, *_]:
            words = ["--help"]
        case [name, *rest] if not name.startswith("-"):
            words = rest
        case _:
            name = DEFAULT_COMMAND
    parser, run = command_parser(name, words)
    try:
        arguments = parser.parse()
    except SystemExit:  # After --help.
        return 0
    return run(arguments) or 0


def _overview() -> str:
    paint = console.screen().paint
    name_width, example_width = max(map(len, COMMANDS)), max(len(line) for line, _ in _EXAMPLES)
    return "\n".join(
        [
            "usage: tokenbook [COMMAND] [options]\n\nOne exact ledger of what you spend on AI.\n",
            paint("commands:", "bold"),
            *(f"  {name:{name_width}}  {summary}" for name, (_, summary) in COMMANDS.items()),
            paint("\nexamples:", "bold"),
            *(f"  {line:{example_width}}  {paint(result, 'dim')}" for line, result in _EXAMPLES),
            "\n--version shows the version. Exit status: 0 done, 1 failed, 2 wrong call.",
        ]
    )
