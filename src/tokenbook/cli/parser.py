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
# What people type from habit with other tools. A likeness of spelling would mislead them.
_INSTEAD = {
    "--breakdown": " Use --by model.",
    "--by-agent": " Use --by source.",
    "--instances": " Use --by project.",
    "--offline": " Prices are always offline.",
    "--compact": " Tables fit the terminal, or COLUMNS.",
    "--version": " It goes alone: tokenbook --version",
}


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

    def add_json(self) -> None:
        """For a command that has no other formats."""
        self.add_argument("-j", "--json", action="store_true", help="print JSON")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee {self.prog} --help.")

    def parse(self) -> Arguments:
        arguments, extra = self.parse_known_args(self.words)
        if extra:
            word = extra[0].partition("=")[0]
            if word.startswith("-"):
                hint = _INSTEAD.get(word) or did_you_mean(word, self._option_string_actions)
                self.error(f"Unknown option {word}.{hint}")
            self.error(f"Unexpected argument {extra[0]!r}.")
        return arguments

    def takes_value(self, flag: str) -> bool:
        return flag in self._option_string_actions and self._option_string_actions[flag].nargs != 0


def command_parser(name: str, words: Sequence[str] = ()) -> tuple[Parser, Run]:
    if name not in COMMANDS:
        raise UsageError(f"Unknown command {name!r}.{_instead_of(name, words)}\nSee tokenbook --help.")
    home, summary = COMMANDS[name]
    module, _, function = home.partition(":")
    parser = Parser(name, words, description=f"{summary}.")
    return parser, getattr(import_module(f"tokenbook.cli.{module}"), function)(parser)


def _instead_of(name: str, words: Sequence[str]) -> str:
    from tokenbook.sources.registry import all_sources

    if name not in all_sources():
        return did_you_mean(name, COMMANDS)
    command = words[0] if words and words[0] in COMMANDS else DEFAULT_COMMAND
    return f" For one agent's usage: tokenbook {command} --source {name}"


def _command_among(words: list[str]) -> tuple[str, list[str]]:
    """For a line that starts with an option, as `alias tb='tokenbook -z UTC'` makes them."""
    for at, name in enumerate(words):
        if name in COMMANDS and not command_parser(DEFAULT_COMMAND, words)[0].takes_value(words[at - 1]):
            before, after = words[:at], words[at + 1 :]
            # A subcommand's options follow it, but all that follows the agent of `run` is the agent's.
            lead = 1 if name != "run" and after and not after[0].startswith("-") else 0
            return name, [*after[:lead], *before, *after[lead:]]
    return DEFAULT_COMMAND, words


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
            name, words = _command_among(words)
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
